import { InputError } from '../../base/errors.js';

type Section = Readonly<Record<string, unknown>>;

/** A section of one of a model's JSON files, read with its types checked. */
export class ModelSettings {
  constructor(
    private readonly model: string,
    private readonly values: Section,
    private readonly file = 'config.json',
    private readonly path = '',
  ) {}

  has(key: string): boolean {
    return this.values[key] !== undefined && this.values[key] !== null;
  }

  section(key: string): ModelSettings {
    return new ModelSettings(this.model, (this.values[key] ?? {}) as Section, this.file, `${this.path}${key}.`);
  }

  /** Without a fallback the key must be there, and be a number. */
  get(key: string, fallback?: number): number;
  get(key: string, fallback: boolean): boolean;
  get(key: string, fallback: string): string;
  get<T>(key: string, fallback: readonly T[]): readonly T[];
  get(key: string, fallback?: unknown): unknown {
    const value = this.values[key] ?? fallback;
    const kind = (of: unknown): string => (Array.isArray(of) ? 'list' : typeof of);
    const wanted = kind(fallback ?? 0);
    if (kind(value) === wanted) return value;
    throw new InputError(`${this.model}: ${this.file} must give ${this.path}${key} as a ${wanted}`);
  }

  /** For a setting that would change the model's arithmetic in a way that is not written here. */
  unsupported(key: string): never {
    const value = JSON.stringify(this.values[key]);
    throw new InputError(`${this.model}: ${this.file} has ${this.path}${key} = ${value}, which is not supported`);
  }
}
