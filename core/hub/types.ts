/** A Hugging Face model on this machine. Its small files are there; the weights come on demand. */
export interface ModelFiles {
  /** As the user gave it: a hub name or a folder. */
  readonly name: string;
  /** Holds `config.json`, the tokenizer's files, and whichever of the generation and image settings the model has. */
  readonly dir: string;
  /** The commit of a hub model. */
  readonly revision?: string;
  /** `config.json`, parsed. */
  readonly config: Readonly<Record<string, unknown>>;
  /** Settings that take the place of those in its image processor's file. */
  readonly imageOverrides?: Readonly<Record<string, unknown>>;
  /** Paths of the safetensors files, downloaded if need be. Empty for a folder that holds none. */
  weights(): Promise<string[]>;
}

/** In bytes, for one file. A resumed download starts above zero; the last report has `received` equal to `total`. */
export interface DownloadProgress {
  readonly file: string;
  readonly received: number;
  readonly total: number | undefined;
}
