// What a `lora` plugin builds, and what an adapter, new or saved, does to each layer.
/** A LoRA adapter's settings. */
export interface Adapter {
  readonly rank: number;
  readonly alpha: number;
  /** As PEFT reads them: a layer is adapted when its name ends in one of these. */
  readonly targetModules: readonly string[];
  /** But not when its name ends in one of these, in which `*` stands for any text, as in NeMo RL. */
  readonly excludeModules?: readonly string[];
  /** How A is drawn. Default: `uniform`. */
  readonly init?: 'uniform' | 'xavier' | 'gaussian';
  /** The share of an adapter's inputs that are set to 0 while it trains. */
  readonly dropout?: number;
  /** Scales by alpha/√rank. */
  readonly rslora?: boolean;
  /** The folder of a PEFT adapter to continue. Its layers, ranks and scales then count, not those above. */
  readonly restoreFrom?: string;
}

/** The `lora` slot: which weights train. */
export interface Lora {
  /** Absent when all weights train. */
  readonly adapter?: Adapter;
  /** What the memory plan may suggest when this does not fit: another `lora` plugin, and the adapter that its defaults give. */
  readonly smaller?: { readonly plugin: string; readonly adapter: Adapter };
}

export interface LayerSettings {
  readonly rank: number;
  readonly alpha: number;
}

/** What an adapter does to each part of a model. Its own rank and alpha are those of a layer that is no exception. */
export interface AdapterLayout extends LayerSettings {
  /** Undefined for a layer without an adapter. */
  layer(name: string): LayerSettings | undefined;
  /** The same for the experts' stack of matrices `name`, which joins the layers `parts`. */
  stack(name: string, parts: readonly string[]): LayerSettings | undefined;
  readonly rslora: boolean;
  /** Whether each output's magnitude trains apart from its direction. */
  readonly dora: boolean;
  /** The base model's tensors of which the adapter trains a whole copy, each with the copy's name. */
  readonly copies: ReadonlyMap<string, string>;
  /** What adapter_config.json must say for PEFT to expect those copies. */
  readonly copySettings: Readonly<Record<string, unknown>>;
}

/** What the names of an adapter's tensors start with. */
export const PEFT_PREFIX = 'base_model.model.';
