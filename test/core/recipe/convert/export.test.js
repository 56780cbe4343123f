import t from 'tap';
import { exportRecipe } from '#core/recipe/convert/export.js';
import { exportText } from '#core/recipe/convert/report.js';
import { FOR_NEMO, FOR_VERL, importText, loadImported, recipeWith, settingsOf } from '../../../support/convert.js';

const TASK = ['env', 'agent', 'reward'];
const lostKeys = ({ withoutCounterpart }) => withoutCounterpart.map(({ key }) => key);
const linesOf = ({ text }) => text.trimEnd().split('\n');

for (const overrides of FOR_VERL) {
  t.test(`to verl and back: ${overrides.join(' ')}`, async (t) => {
    const recipe = await recipeWith(t, overrides);
    const exported = exportRecipe(recipe, 'verl');
    t.same(lostKeys(exported), TASK);
    const forced = linesOf(exported).map((line) => line.replace(/^\+*/, '++'));
    t.strictSame(settingsOf(await loadImported(t, importText(t, 'algorithm: {}', forced))), settingsOf(recipe));
  });
}

// NeMo RL has no "all samples", so this spells it out.
const SPELT = ['policy.train_global_batch_size=32'];

for (const overrides of FOR_NEMO) {
  t.test(`to NeMo RL and back: ${overrides.join(' ')}`, async (t) => {
    const recipe = await recipeWith(t, [...SPELT, ...overrides]);
    const exported = exportRecipe(recipe, 'nemo-rl');
    t.same(lostKeys(exported), TASK);
    t.strictSame(settingsOf(await loadImported(t, importText(t, exported.text))), settingsOf(recipe));
  });
}

t.test("the export turns off what the framework has on, and counts in the framework's unit", async (t) => {
  const recipe = await recipeWith(t, ['policy.train_global_batch_size=16']);
  const verl = linesOf(exportRecipe(recipe, 'verl'));
  for (const line of ['ppo_mini_batch_size=2', 'clip_ratio_c=1000000000']) t.ok(verl.includes(`actor_rollout_ref.actor.${line}`), line);
  const { text } = exportRecipe(recipe, 'nemo-rl');
  for (const line of ['train_global_batch_size: 16', 'reference_policy_kl_penalty: 0', 'use_leave_one_out_baseline: false']) {
    t.match(text, ` ${line}\n`);
  }
  t.match(text, ' keep_top_k: 1000000\n', 'NeMo RL refuses null');
});

t.test('what has no counterpart is listed, with what happens in its place', async (t) => {
  const cases = [
    ['verl', ['policy.train_global_batch_size=12'], { key: 'policy.train_global_batch_size', value: 12, instead: 16 }],
    ['verl', ['policy.train_micro_batch_size=5'], { key: 'policy.train_micro_batch_size', value: 5, instead: 4 }],
    ['verl', ['backend.workers=3'], { key: 'backend.workers', value: 3, instead: 2 }],
    ['verl', ['checkpointing.keep_top_k=2'], { key: 'checkpointing.metric_name', value: 'val:success_rate', instead: null }],
    ['verl', ['batch=[dynamic_sampling]'], { key: 'batch.dynamic_sampling.max_rounds', value: 10, instead: 1e9 }],
    ['nemo-rl', ['policy.train_global_batch_size=24'], { key: 'policy.train_global_batch_size', value: 24, instead: 16 }],
    ['nemo-rl', ['policy.generation.val_temperature=0'], { key: 'policy.generation.val_temperature', value: 0, instead: 1 }],
    ['nemo-rl', ['policy.generation.val_top_p=0.5'], { key: 'policy.generation.val_top_p', value: 0.5, instead: 1 }],
    ['verl', ['loss.sample_unit=turn', 'grpo.max_rollout_turns=1', 'grpo.loop_limit=3'], { key: 'grpo.loop_limit', value: 3, instead: 0 }],
    ['verl', ['advantage.leave_one_out=true'], { key: 'advantage.leave_one_out', value: true, instead: false }],
    ['verl', ['advantage=shuffled'], { key: 'advantage.plugin', value: 'shuffled', instead: 'grpo' }],
    ['verl', ['scheduler.warmup_steps=2'], { key: 'scheduler.warmup_start', value: null, instead: 0 }],
    ['verl', ['corruption=[blank]'], { key: 'corruption.blank', instead: null }],
    ['nemo-rl', ['kl=k3'], { key: 'kl.importance_weight', value: 'none', instead: 'unit' }],
    ['nemo-rl', ['grpo.num_passes=2'], { key: 'grpo.num_passes', value: 2, instead: 1 }],
    ['nemo-rl', ['loss.aggregation=seq-mean-token-sum'], { key: 'loss.aggregation', instead: 'token-mean' }],
    ['nemo-rl', ['policy.model_name=bundled:tiny-llama'], { key: 'policy.model_name' }],
  ];
  for (const [to, overrides, loss] of cases) {
    const exported = exportRecipe(await recipeWith(t, overrides), to);
    t.same(lostKeys(exported), [...TASK, loss.key]);
    t.hasStrict(exported.withoutCounterpart.at(-1), loss);
    t.match(exportText(exported), `  ${loss.key}=`);
  }
  const turns = async (size) => {
    return exportRecipe(await recipeWith(t, ['loss.sample_unit=turn', `policy.train_global_batch_size=${size}`]), 'verl');
  };
  t.same(lostKeys(await turns(null)), [...TASK, 'loss.sample_unit']);
  t.same(lostKeys(await turns(64)), [...TASK, 'policy.train_global_batch_size', 'loss.sample_unit'], '64 turns are not all 64 episodes');
  t.match(exportRecipe(await recipeWith(t, ['policy.generation.top_p=0.9']), 'nemo-rl').departures.at(-1), /top_p also brings top-p/);
});

t.test('the export names the keys that verl reads', async (t) => {
  const exportOf = async (...overrides) => exportRecipe(await recipeWith(t, overrides), 'verl');
  const dapo = await exportOf('batch=[dynamic_sampling,overlong_shaping]', 'batch.overlong_shaping={max_length:100,buffer:10}');
  t.match(dapo.text, /filter_groups.enable=true\n.*metric=acc\n/);
  t.match(dapo.text, /\nreward.reward_manager.name=dapo\n\+\+reward.reward_kwargs={max_resp_len:100,/);
  t.match((await exportOf('batch=[overlong_shaping,dynamic_sampling]')).text, 'filter_groups.metric=reward\n');
  t.notMatch(dapo.text, /reward_model|actor\.grad_clip|multi_turn\.enable|do_sample/);
  t.notMatch(dapo.departures.join(), /legacy|filter_groups|main_ppo/);
  t.match((await exportOf('loss.aggregation=constant-normalized')).text, 'loss_scale_factor=${data.max_response_length}\n');
  t.match((await exportOf('grpo.max_rollout_turns=3')).text, /default_agent_loop=tool_agent\n.*max_assistant_turns=3\n/);
});

t.test('settings of the machine are exported, and not imported', async (t) => {
  const recipe = await recipeWith(t, ['backend.workers=2', 'policy.activation_checkpointing=false']);
  const [verl, nemo] = ['verl', 'nemo-rl'].map((to) => exportRecipe(recipe, to));
  t.same([verl, nemo].map(lostKeys), [TASK, TASK]);
  t.match(verl.text, /trainer.n_gpus_per_node=2\n.*enable_gradient_checkpointing=false\n/);
  t.match(nemo.text, /activation_checkpointing: false\n[^]*cluster:\n {2}gpus_per_node: 2\n/);
  t.equal((await loadImported(t, importText(t, nemo.text))).config.backend.workers, 1);
});

t.test('NeMo RL evaluates as it trains, except under NeMo Gym', async (t) => {
  const greedy = 'policy.generation.val_temperature=0';
  const { text } = exportRecipe(await recipeWith(t, [greedy]), 'nemo-rl');
  for (const name of ['temperature', 'top_p', 'top_k']) t.match(text, ` val_${name}: \${policy.generation.${name}}\n`);
  const gym = exportRecipe(await recipeWith(t, [greedy, 'env={plugin:nemo_gym,url:unused,train_file:unused}', 'agent=chat']), 'nemo-rl');
  t.match(gym, { text: ' val_temperature: 0\n' });
  t.match(exportText(gym), 'env.should_use_nemo_gym');
});

t.test("a server's importance weights stay on, since both frameworks sample from one", async (t) => {
  const recipe = await recipeWith(t, ['lora=standard', 'sampler={plugin:openai,url:unused,importance_cap:3}']);
  t.match(exportRecipe(recipe, 'verl').text, /rollout_is=token\n.*rollout_is_threshold=3\n.*calculate_log_probs=true/);
  t.match(exportRecipe(recipe, 'nemo-rl').text, /correction: true\n.*sampling_type: tis\n.*sampling_ratio: 3\n/);
});

t.test('one stage is exported', async (t) => {
  const recipe = await recipeWith(t, ['+stages.warm.objective=sft', '+stages.early.seed=1', '+stages.late.seed=2']);
  t.same(lostKeys(exportRecipe(recipe, 'verl')), [...TASK, 'stages.warm', 'stages.early']);
  t.same([undefined, 'early'].map((stage) => linesOf(exportRecipe(recipe, 'verl', stage))[0]), ['data.seed=2', 'data.seed=1']);
  t.throws(() => exportRecipe(recipe, 'verl', 'warm'), /objective sft/);
  t.throws(() => exportRecipe(recipe, 'verl', 'erly'), /did you mean early/);
});

t.test('a secret in a setting without a counterpart stays a reference', async (t) => {
  process.env.EXPORT_TOKEN = 'hunter2';
  const exported = exportRecipe(await recipeWith(t, ['policy.revision=${oc.env:EXPORT_TOKEN}']), 'verl');
  t.match(exportText(exported), '${oc.env:EXPORT_TOKEN}');
  t.notMatch(JSON.stringify(exported), 'hunter2');
});
