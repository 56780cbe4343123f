// The `vllm serve` command that suits a stage.
import {
  continuedAdapter, findModel, loadChatFormat, Parameters, type Adapter, type Architecture, type ModelFiles, type ServerCommand,
  type ServerUse,
} from 'recipe-rl/experimental';
import type { OpenaiSamplerOptions, RecipeConfig } from 'recipe-rl/schemas';

type Options = Record<string, string | number | true>;

/** The values that `--max-lora-rank` takes. */
const RANKS = [8, 16, 32, 64, 128, 256, 320, 512];
/** In tokens: room for the probes, however short a recipe's samples are. */
const LEAST_LENGTH = 256;
/** vLLM's parsers other than `hermes`, by what a template tells the model of its tools, or else by the model's name. */
const TOOL_PARSERS = [
  { parser: 'qwen3_xml', prompt: /<function=/, name: /qwen3(\.\d|-coder)/i },
  { parser: 'llama3_json', prompt: /"parameters": dictionary/, name: /(?<!hermes.*)llama-?3/i },
];
/** Qwen's models that reason before they reply. */
const REASONERS = /qwen3(?!.*-(instruct|coder))/i;

/** The key stays in its variable. An https address is a proxy's, and says nothing of where vLLM listens. */
function listening({ url, api_key_env: from }: OpenaiSamplerOptions): Omit<ServerCommand, 'words'> {
  const { protocol, hostname, port } = new URL(url);
  const [host, at] = protocol === 'http:' ? [hostname.replace(/^\[|\]$/g, ''), port || '80'] : ['127.0.0.1', '8000'];
  const options = { '--host': host, '--port': at, '--generation-config': 'vllm' };
  return { variables: from === null ? {} : { VLLM_API_KEY: { from } }, options };
}

/** A template that is told not to think writes an empty `<think>` block, or opens one all the same, only for a model that can. */
async function promptWithTools(model: string): Promise<string | undefined> {
  const files = await findModel(model);
  const chat = files && (await loadChatFormat(files, { chatTemplateKwargs: { enable_thinking: false } }));
  const tool = { name: 'tool', description: 'A tool.', parameters: { type: 'object', properties: {} } };
  return chat?.decode((await chat.prompt([{ role: 'user', content: 'Call it.' }], [tool])).tokens);
}

async function toolOptions(model: string): Promise<Options> {
  // A served model's name need not be that of a model on this machine.
  const text = await promptWithTools(model).catch(() => undefined);
  const found = TOOL_PARSERS.find(({ prompt, name }) => (text === undefined ? name.test(model) : prompt.test(text)));
  const reasons = text?.includes('<think>') ?? REASONERS.test(model);
  return {
    '--enable-auto-tool-choice': true,
    '--tool-call-parser': found?.parser ?? 'hermes',
    // Without it, a call that the model only considers is made.
    ...(reasons && { '--reasoning-parser': 'qwen3' }),
  };
}

function adapterOptions(adapter: Adapter, architecture: Architecture): Options {
  const saved = continuedAdapter(adapter, architecture);
  const ranks = saved?.tensors.filter(({ name }) => /\.lora_(embedding_)?A\b/.test(name)).map(({ shape }) => shape[0]!) ?? [adapter.rank];
  const rank = Math.max(...ranks);
  const tower = new Parameters(adapter, saved);
  architecture.vision?.features(tower, {});
  return {
    '--enable-lora': true,
    '--max-lora-rank': RANKS.find((allowed) => allowed >= rank) ?? rank,
    ...(tower.adapted.size > 0 && { '--enable-tower-connector-lora': true }),
  };
}

/** For a model behind the chat API. */
export async function servedCommand(sampler: OpenaiSamplerOptions, model: string, { usesTools }: ServerUse): Promise<ServerCommand> {
  const { variables, options } = listening(sampler);
  return { variables, words: ['vllm', 'serve', model], options: { ...options, ...(usesTools && (await toolOptions(model))) } };
}

/** For the policy's own model, which is sent token ids. */
export function policyCommand(
  sampler: OpenaiSamplerOptions,
  { policy }: RecipeConfig,
  { name, dir, revision, imageOverrides }: ModelFiles,
  adapter: Adapter | undefined,
  { architecture, trains }: ServerUse,
): ServerCommand {
  const { variables, options } = listening(sampler);
  const { contextLength, vision } = architecture!;
  const length = policy.max_total_sequence_length;
  return {
    variables: { ...variables, ...(adapter && { VLLM_ALLOW_RUNTIME_LORA_UPDATING: '1' }) },
    words: ['vllm', 'serve', ...(revision === undefined ? [dir] : [name, '--revision', revision])],
    options: {
      ...options,
      '--max-model-len': length === null ? 'auto' : Math.min(Math.max(length, LEAST_LENGTH), contextLength),
      ...(adapter && adapterOptions(adapter, architecture!)),
      // Raw log-probabilities are those before top-k and top-p, which the trainer wants, but also before the temperature.
      ...(trains && ![0, 1].includes(policy.generation.temperature) && { '--logprobs-mode': 'processed_logprobs' }),
      ...(vision && { '--enable-scale-out': true }),
      ...(vision && imageOverrides && { '--mm-processor-kwargs': JSON.stringify(imageOverrides) }),
    },
  };
}
