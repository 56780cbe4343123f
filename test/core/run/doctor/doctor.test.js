import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { examineEpisodes } from '#core/run/doctor/episode-findings.js';
import { serverCommands } from '#core/run/doctor/servers.js';
import { goldenPath, temporaryFolder } from '../../../support/golden.js';
import { load, writeQuestionRecipe } from '../../../support/question-recipe.js';

const SAMPLER = { plugin: 'openai', url: 'http://127.0.0.1:8123/v1' };

async function commandsFor(file) {
  const recipe = await load(file, []);
  return serverCommands(recipe, (await checkRecipe(recipe)).stages);
}

const commandsOf = (t, keys) => commandsFor(writeQuestionRecipe(temporaryFolder(t), { sampler: SAMPLER, lora: 'standard', ...keys }));

t.test('the command to train through vLLM', async (t) => {
  const [model_name, generation] = [goldenPath('qwen2.5-vl'), { temperature: 0.7 }];
  const policy = { model_name, generation, max_total_sequence_length: 64, image_processor_kwargs: { max_pixels: 1024 } };
  const [command] = await commandsOf(t, { policy, lora: { plugin: 'standard', rank: 20 } });
  t.match(command, /^VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 vllm serve \S.*qwen2\.5-vl'? --host/);
  t.equal(
    command.slice(command.indexOf('--host')),
    '--host 127.0.0.1 --port 8123 --generation-config vllm --max-model-len 256 --enable-lora --max-lora-rank 32 ' +
      `--enable-tower-connector-lora --logprobs-mode processed_logprobs --enable-scale-out --mm-processor-kwargs '{"max_pixels":1024}'`,
  );
  const frozen = await commandsOf(t, { policy: { model_name }, lora: { plugin: 'standard', exclude_modules: ['*visual*'] } });
  t.match(frozen[0], /--max-model-len auto --enable-lora --max-lora-rank 16 --enable-scale-out$/);
  t.strictSame(await commandsOf(t, { sampler: 'local' }), []);
});

t.test('one command suits all stages', async (t) => {
  const stages = {
    first: { policy: { max_total_sequence_length: 400 } },
    second: { policy: { max_total_sequence_length: 300, generation: { temperature: 0.5 } } },
  };
  const commands = await commandsOf(t, { stages });
  t.match([commands.length, commands[0]], [1, /--max-model-len 400 .*--logprobs-mode processed_logprobs$/]);
});

t.test('a served model with tools gets its parser, and no secret is shown', async (t) => {
  const served = async (model, keys = {}) => {
    const file = join(temporaryFolder(t), 'served.yaml');
    const recipe = { recipe: 1, grpo: { max_num_steps: 0 }, policy: { model_name: 'unused' }, env: 'almanac', agent: 'chat' };
    writeFileSync(file, JSON.stringify({ ...recipe, sampler: { ...SAMPLER, model, ...keys } }));
    return (await commandsFor(file))[0];
  };
  for (const [model, parser] of [
    ['owner/Qwen2.5-7B-Instruct', 'hermes'],
    ['owner/Qwen3-8B', 'hermes --reasoning-parser qwen3'],
    ['owner/Qwen3-4B-Instruct-2507', 'hermes'],
    ['owner/Qwen3.5-4B', 'qwen3_xml --reasoning-parser qwen3'],
    ['owner/Llama-3.1-8B-Instruct', 'llama3_json'],
  ]) t.match(await served(model), new RegExp(`^vllm serve ${model} .* --enable-auto-tool-choice --tool-call-parser ${parser}$`));

  const folder = temporaryFolder(t);
  cpSync(join(packageRoot, 'models/tiny-llama'), folder, { recursive: true });
  const tools = '{% if tools %}<function={{ tools[0].function.name }}>{% endif %}';
  writeFileSync(join(folder, 'chat_template.jinja'), `${tools}{% for message in messages %}{{ message.content }}{% endfor %}`);
  t.match(await served(folder), /--tool-call-parser qwen3_xml$/, 'a model on this machine is known by its template');

  const command = await served("it's; mine", { url: 'http://me:hunter2@127.0.0.1:8123', api_key_env: 'MY_KEY' });
  t.match(command, /^VLLM_API_KEY="\$MY_KEY" vllm serve 'it'\\''s; mine' --host 127.0.0.1 --port 8123 /);
  t.notMatch(command, /hunter2/);
});

t.test("the sampler is held to the limit of any guard that states one, and without one to the doctor's own", async (t) => {
  const { config } = await load(writeQuestionRecipe(temporaryFolder(t), {}), []);
  const trial = { episodes: [], groups: [1, 1], metrics: { logprob_gap: 0.3, grad_norm: 1 } };
  const gradeWith = (guard) => {
    const findings = examineEpisodes(config, trial, { objective: { learnsFrom: 'rollouts' }, guard });
    return findings.find(({ topic }) => topic === 'sampler').grade;
  };
  t.same([[], [{}], [{ limits: { logprob_gap: 0.5 } }]].map(gradeWith), ['fatal', 'fatal', 'ok']);
});
