// The verbs, arguments and flags.
import { Argument, Command, Option } from 'commander';
import { ownVersion } from '../core/base/paths.js';

type Verb = (args: string[], flags: never, command: Command) => Promise<void>;

const RECIPE = "a recipe's name, a YAML file, a lock file or a run folder";
const OVERRIDES = 'key=value, +key=value, ~key, or group=option such as scale=smoke';
/** Their first argument may be a run. `run`, `eval` and `diff` see to that themselves. */
const ON_A_RUN = ['doctor', 'merge', 'compose', 'validate', 'explain', 'graph', 'export'];
const FRAMEWORKS = ['nemo-rl', 'verl'];

export const program = new Command('recipe')
  .description('Turns one YAML file into a reinforcement-learning run.')
  .version(ownVersion())
  .showHelpAfterError('(add --help for usage)')
  .exitOverride();

/** Each verb's file is loaded only when it runs. */
function verb(name: string, description: string, load: () => Promise<{ default: Verb }>): Command {
  const command = program.command(name).description(description);
  const act = async (args: string[], flags: never): Promise<void> => (await load()).default(args, flags, command);
  return command.action(async () => {
    if (!ON_A_RUN.includes(name)) return act(command.args, command.opts() as never);
    return (await import('./run-directory.js')).whereItRan(name, command.args, command.opts(), act);
  });
}

function onRecipe(...declared: Parameters<typeof verb>): Command {
  return verb(...declared).argument('<recipe>', RECIPE).argument('[overrides...]', OVERRIDES);
}

function gather(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function plainDialect(): Option {
  return new Option('--dialect <name>', 'how a plain file inherits').choices(['hydra', 'nemo-rl']);
}

verb('run', 'train a recipe', () => import('./run.js'))
  .argument('[recipe]', RECIPE)
  .argument('[overrides...]', OVERRIDES)
  .option('-m, --multirun', 'train each point of a sweep, such as seed=1,2,3; the same command again skips the finished ones')
  .addOption(new Option('--resume <run dir>', 'go on with a run, from its last intact checkpoint').conflicts(['multirun', 'from']))
  .addOption(new Option('--from <checkpoint>', 'branch from a checkpoint into a new run folder').conflicts('multirun'));

verb('eval', "evaluate a recipe's model, or a run's with the run's own settings", () => import('./eval.js'))
  .argument('<recipe>', `${RECIPE}; or a checkpoint`)
  .argument('[overrides...]', OVERRIDES)
  .option('--samples <count>', 'episodes per task')
  .option('--by <field>', 'a row for each value of a field, such as template or corruption; may be repeated', gather);

onRecipe('doctor', 'play a few episodes and take a gradient step, to find what would waste the run', () => import('./doctor.js'));

verb('merge', "write a run's trained model as a Hugging Face folder, with its adapter added in", () => import('./merge.js'))
  .argument('<run>', 'a run folder, or one of its checkpoints')
  .requiredOption('--out <dir>', 'a new or empty folder')
  .addOption(new Option('--dtype <type>', 'bfloat16 can round a small update away').choices(['float32', 'bfloat16']).default('float32'));

verb('serve', "answer OpenAI's chat completions and Responses API with a run's trained model", () => import('./serve.js'))
  .argument('<run>', 'a run folder or one of its checkpoints; or a recipe, for its untrained model')
  .argument('[overrides...]', OVERRIDES)
  .option('--port <number>', '0 takes any free one', '8000')
  .option('--host <address>', 'any but a loopback address needs a key in RECIPE_API_KEY', '127.0.0.1');

verb('report', 'write one HTML file on a run, or on several runs side by side', () => import('./report.js'))
  .argument('<run dir...>', "a run's folder, or a sweep's")
  .option('-o, --output <file>', 'default: report.html, in the folder if there is one, else here');

verb('worker', "take jobs from a queue, for runs that have executor=bullmq", () => import('./worker.js'))
  .argument('[settings...]', "this machine's own values, such as env.root=/opt/gym or backend.device=cuda")
  .requiredOption('--url <address>', 'the server: redis://host:6379, or rediss://… for TLS; its password may be in REDIS_PASSWORD')
  .option('--executor <name>', "the run's executor plugin, if it is not the built-in queue")
  .option('--take <kinds>', 'rollouts need the env; samples and gradients, the model; points, both', 'rollouts,samples,gradients,points')
  .option('--store <location>', "where this machine finds the run's store (default: where the run has it)")
  .option('--timeout <seconds>', 'the silence after which its job goes to another worker', '30');

verb('install', "download ONNX Runtime's CUDA provider, and say which of NVIDIA's libraries are missing", () => import('./install.js'))
  .addArgument(new Argument('<what>').choices(['cuda']))
  .option('--index-url <url>', 'the Python package index that has it (default: PIP_INDEX_URL, else PyPI)');

onRecipe('compose', 'print the resolved config; a file without "recipe: 1" is composed as plain Hydra', () => import('./compose.js'))
  .option('--json', 'print JSON instead of YAML')
  .option('-m, --multirun', 'print the config of each point of a sweep, such as seed=1,2,3')
  .addOption(plainDialect());

onRecipe('validate', 'report all errors, and the settings that have no effect; downloads nothing', () => import('./validate.js'))
  .addOption(plainDialect());

verb('explain', 'say why a key has its value: what set it, in order, and what it means', () => import('./explain.js'))
  .argument('<recipe>', RECIPE)
  .argument('<key>', 'a dotted key or a section; stages.<name>.<key> for one stage')
  .argument('[overrides...]', OVERRIDES)
  .addOption(plainDialect());

verb('diff', 'list what differs between two recipes or runs, or from the paper', () => import('./diff.js'))
  .argument('<recipe>', RECIPE)
  .argument('[other...]', 'a second one; overrides apply to the one before them')
  .addOption(new Option('--paper', 'list each departure from the paper, with its source').conflicts(['json', 'dialect']))
  .option('--json', 'print JSON')
  .addOption(plainDialect());

onRecipe('graph', "print each stage's plugins and what they need", () => import('./graph.js'))
  .option('--mermaid', 'print a Mermaid flowchart');

verb('completion', 'print the script for Tab completion: eval "$(recipe completion bash)"', () => import('./completion.js'))
  .addArgument(new Argument('<shell>').choices(['bash', 'zsh']))
  .addOption(new Option('--line <text>').hideHelp())
  .addOption(new Option('--breaks <characters>').hideHelp());

verb('list', 'list the recipes and plugins', () => import('./list.js')).option('--json', 'print JSON');

verb('import', 'turn a NeMo RL or verl config into a recipe, and account for each of its keys', () => import('./import.js'))
  .argument('<file>', "the framework's YAML file")
  .argument('[settings...]', "overrides of the framework's keys, as in its launch script")
  .addOption(new Option('--from <framework>', "default: told from the file's sections").choices(FRAMEWORKS))
  .option('-o, --output <file>', 'write the recipe to this new file')
  .option('--json', 'print the recipe and the account as JSON');

onRecipe('export', "write a recipe as NeMo RL's YAML or verl's overrides, and list what has no counterpart", () => import('./export.js'))
  .addOption(new Option('--to <framework>', 'the framework').choices(FRAMEWORKS).makeOptionMandatory())
  .option('--stage <name>', 'the stage to export (default: the last)')
  .option('-o, --output <file>', 'write it to this new file')
  .option('--json', 'print the result and the list as JSON');

verb('init', 'make a project with a recipe, a plugin and editor support; changes no existing file', () => import('./init.js'))
  .argument('[dir]', 'its folder (default: this one)')
  .option('--web', 'with a small web app and its tasks, in place of the plugin');

verb('schema', "print the JSON Schema for editors, with the project's own plugins", () => import('./schema.js'))
  .option('-o, --output <file>', 'write it to this file, which must be new or an earlier schema');
