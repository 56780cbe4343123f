// People spell a data file's columns in many ways, and each spelling means the same field.

/** `Data Source`, `DataSource` and `Data_Source` are `data_source`. */
export function plainName(name: string): string {
  return name.trim().normalize().replace(/(?<=[a-z])(?=[A-Z])|[\s-]+/g, '_').toLowerCase();
}

/** The one key that is `name` in another spelling. */
export function keyLike(value: object, name: string): string | undefined {
  const [plain, lower] = [plainName(name), name.toLowerCase()];
  const alike = Object.keys(value).filter((key) => key.toLowerCase() === lower || plainName(key) === plain);
  return alike.length === 1 ? alike[0] : undefined;
}
