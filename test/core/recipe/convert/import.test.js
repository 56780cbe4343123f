import { join } from 'node:path';
import t from 'tap';
import { problemText } from '#core/config/problem.js';
import { importConfig } from '#core/recipe/convert/import.js';
import { accountText } from '#core/recipe/convert/report.js';
import { refusal, writeFolder } from '../../../support/config-files.js';
import { fatesOf, importText, loadImported, offeredOverrides, plugins } from '../../../support/convert.js';

const NEMO = 'grpo: {max_num_steps: 40}\n';
const VERL = 'algorithm: {adv_estimator: grpo}\ntrainer: {total_training_steps: 40}\n';
const ACTOR = 'actor_rollout_ref.actor';
const EARLIER = '+trainer.use_legacy_worker_impl=auto';
const TORCH = 'torch.optim.lr_scheduler';

const configOf = async (t, text, overrides, others) => (await loadImported(t, importText(t, text, overrides, others))).config;
const messagesOf = ({ problems }) => problems.map(problemText).join('\n');

t.test("what a NeMo RL file leaves out takes NeMo RL's default", async (t) => {
  const imported = importText(t, NEMO);
  t.hasStrict((await loadImported(t, imported)).config, {
    grpo: { num_prompts_per_step: 32, num_generations_per_prompt: 16, max_rollout_turns: 1, val_at_start: false, val_period: 10 },
    policy: { train_global_batch_size: 512, max_total_sequence_length: 512, generation: { max_new_tokens: 511 } },
    loss: { sample_unit: 'episode', aggregation: 'token-mean' },
    advantage: { normalize: true, leave_one_out: true },
    clipping: { low: 0.2, high: 0.2, dual: null },
    kl: { plugin: 'k3', coef: 0.01, input_clamp: 20, output_clamp: 10, importance_weight: 'unit' },
    optimizer: { lr: 5e-6, weight_decay: 0.01 },
    scheduler: { plugin: 'constant', warmup_steps: 50, warmup_start: 0.1 },
  });
  t.match(accountText(imported), /left out, and so as in NeMo RL:[^]*loss_fn\.reference_policy_kl_penalty=0\.01/);
  const lora = (await configOf(t, NEMO, ['+policy.dtensor_cfg.lora_cfg.enabled=true'])).lora;
  t.hasStrict(lora, { rank: 8, alpha: 32, init: 'xavier' });
  const whole = await configOf(t, NEMO, ['+policy.optimizer.name=torch.optim.AdamW']);
  t.equal(whole.scheduler.warmup_steps, 0, 'a file with an optimizer and no scheduler has no warm-up in NeMo RL');
});

t.test("what a verl file leaves out takes verl's default", async (t) => {
  t.hasStrict(await configOf(t, VERL, [`+${ACTOR}.use_kl_loss=true`, '+actor_rollout_ref.model.lora_rank=4']), {
    grpo: { num_prompts_per_step: 1024, num_generations_per_prompt: 1, max_rollout_turns: 1, val_at_start: true, val_at_end: false },
    policy: { max_total_sequence_length: 1024, generation: { max_new_tokens: 512, val_temperature: 0, top_k: null } },
    advantage: { normalize: true, leave_one_out: false },
    clipping: { low: 0.2, high: 0.2, dual: 3 },
    kl: { plugin: 'k3', coef: 0.001, input_clamp: 20, output_clamp: 10, importance_weight: 'none' },
    lora: { rank: 4, alpha: 16, init: 'uniform' },
  });
  t.match(messagesOf(importText(t, 'algorithm: {}')), /adv_estimator is by default "gae"[^]*\+algorithm.adv_estimator=grpo/);
});

t.test("verl's update counts prompts, and NeMo RL's samples", async (t) => {
  const verl = await configOf(t, VERL, ['+data.train_batch_size=64', `+${ACTOR}.ppo_mini_batch_size=16`, '+actor_rollout_ref.rollout.n=5']);
  t.same([verl.grpo.num_prompts_per_step, verl.policy.train_global_batch_size], [64, 80]);
  const nemo = await configOf(t, NEMO, ['+grpo.num_generations_per_prompt=5', '+policy.train_global_batch_size=16']);
  t.equal(nemo.policy.train_global_batch_size, 16);
});

t.test('settings that only look like the one that is read', async (t) => {
  t.hasStrict((await configOf(t, VERL, [`+${ACTOR}.clip_ratio=0.3`, `+${ACTOR}.clip_ratio_low=null`])).clipping, { low: 0.3, high: 0.2 });
  t.equal((await configOf(t, VERL, [`+${ACTOR}.use_kl_loss=true`, '+algorithm.kl_ctrl.kl_coef=0.01'])).kl.coef, 0.001);
  const clips = [`+${ACTOR}.grad_clip=2`, `+${ACTOR}.optim.clip_grad=3`];
  t.equal((await configOf(t, VERL, clips)).policy.max_grad_norm, 3);
  t.match(importText(t, VERL, clips).departures.join(), 'actor.grad_clip');
  t.equal((await configOf(t, VERL, [...clips, EARLIER])).policy.max_grad_norm, 2);
  t.equal((await configOf(t, VERL, [...clips, '+trainer.use_legacy_worker_impl=disable'])).policy.max_grad_norm, 3);

  const both = `${NEMO}policy:
  optimizer: {kwargs: {lr: 2.0e-5}}
  megatron_cfg:
    enabled: false
    optimizer: {lr: 4.0e-6, min_lr: 1.0e-6}
    scheduler: {lr_decay_style: cosine, lr_warmup_iters: 5, lr_warmup_init: 4.0e-7, lr_decay_iters: 30}
`;
  t.equal((await configOf(t, both)).optimizer.lr, 2e-5);
  t.equal(fatesOf(importText(t, both))['policy.megatron_cfg.optimizer.lr'], 'inert');
  t.hasStrict(await configOf(t, both, ['policy.megatron_cfg.enabled=true']), {
    optimizer: { lr: 4e-6, exempt_norms_and_biases: true },
    scheduler: { plugin: 'cosine', warmup_steps: 5, warmup_start: 0.1, min_factor: 0.25, decay_steps: 25 },
  });
});

t.test("NeMo RL's inheritance and interpolation apply, and each key has one fate", async (t) => {
  const base = `grpo: {max_num_steps: 40, seed: 1, max_rollout_turns: 1, reward_shaping: {enabled: false, overlong_buffer_length: 9}}
cluster: {num_nodes: 4}
data: {train: {data_path: '\${oc.env:RECIPE_TEST_UNSET}/train.jsonl'}}
`;
  const text = `defaults: sub/base.yaml
size: 300
grpo: {seed: 2, max_val_samples: 8}
policy: {max_total_sequence_length: '\${mul:\${size},2}', optimizer: null}
env: {should_use_nemo_gym: true, nemo_gym: {mine: {responses_api_agents: {simple_agent: {max_steps: 4}}}}}
`;
  const imported = importText(t, text, [], { 'sub/base.yaml': base });
  t.strictSame(fatesOf(imported), {
    'grpo.max_num_steps': 'mapped',
    'grpo.seed': 'mapped',
    'grpo.max_rollout_turns': 'inert',
    'grpo.reward_shaping.enabled': 'inert',
    'grpo.reward_shaping.overlong_buffer_length': 'inert',
    'grpo.max_val_samples': 'unsupported',
    'cluster.num_nodes': 'cluster-only',
    'data.train.data_path': 'task',
    size: 'inert',
    'policy.max_total_sequence_length': 'mapped',
    'policy.optimizer': 'inert',
    'env.should_use_nemo_gym': 'mapped',
    'env.nemo_gym.mine.responses_api_agents.simple_agent.max_steps': 'mapped',
  });
  for (const { key } of imported.account) t.match(accountText(imported), key);
  const { config } = await loadImported(t, imported);
  t.hasStrict(config, { seed: 2, grpo: { max_rollout_turns: 4 }, policy: { max_total_sequence_length: 600 } });
  t.throws(() => importText(t, NEMO, ['+policy.max_total_sequence_length=${oc.env:RECIPE_TEST_UNSET}']), /RECIPE_TEST_UNSET/);
});

t.test("a verl file finds verl's own through hydra.searchpath", async (t) => {
  const tree = writeFolder(t, { 'ppo_trainer.yaml': VERL });
  const text = `hydra: {searchpath: [${JSON.stringify(`file://${tree}`)}]}\ndefaults: [ppo_trainer, _self_]\n`;
  t.equal((await configOf(t, text, ['trainer.total_training_steps=7', 'hydra.run.dir=.'])).grpo.max_num_steps, 7);
});

t.test('what only the user knows is ???, with a comment', async (t) => {
  const imported = importText(t, 'algorithm: {adv_estimator: grpo}', [`+${ACTOR}.optim.lr_warmup_steps_ratio=0.1`]);
  t.same(imported.missing, ['grpo.max_num_steps', 'env', 'scheduler.warmup_steps']);
  t.match(imported.recipe, /^ {2}max_num_steps: \?\?\? # .*30 × the training tasks ÷ 1024/m);
  t.match(imported.recipe, /^env: \?\?\? # .*miniwob/m);
  await t.rejects(loadImported(t, imported), /grpo.max_num_steps/);
  await t.resolves(loadImported(t, imported, ['grpo.max_num_steps=5', 'scheduler.warmup_steps=1']));
  t.equal((await configOf(t, VERL, [`+${ACTOR}.optim.lr_warmup_steps_ratio=0.09`])).scheduler.warmup_steps, 3);
});

t.test("NeMo RL's DAPO features become batch plugins, in the order in which it applies them", async (t) => {
  const text = `grpo:
  max_num_steps: 40
  overlong_filtering: true
  reward_shaping: {enabled: true, overlong_buffer_length: 64, overlong_buffer_penalty: 0.5, max_response_length: 256}
  use_dynamic_sampling: true
  batch_multiplier: 3
  reward_scaling: {enabled: true, target_min: -1}
`;
  const { batch } = await configOf(t, text);
  t.strictSame(Object.keys(batch), ['reward_scaling', 'dynamic_sampling', 'overlong_shaping', 'overlong_filtering']);
  t.hasStrict(batch, {
    reward_scaling: { source_min: 0, target_min: -1 },
    dynamic_sampling: { max_rounds: 30 },
    overlong_shaping: { max_length: 256, buffer: 64, penalty: 0.5 },
  });
  t.match(messagesOf(importText(t, text, ['+grpo.reward_shaping.stop_properly_penalty_coef=0'])), /stop_properly.* is unsupported/);
});

t.test("verl's DAPO features become batch plugins, in the order that its filter's metric implies", async (t) => {
  const text = `algorithm: {adv_estimator: grpo, filter_groups: {enable: true, metric: acc, max_num_gen_batches: 10}}
trainer: {total_training_steps: 40}
data: {train_batch_size: 512, gen_batch_size: 1536, max_response_length: 2048}
reward_model: {reward_manager: dapo, overlong_buffer: {enable: true, len: 512, penalty_factor: 0.5, log: false}}
`;
  const { batch } = await configOf(t, text);
  t.strictSame(Object.keys(batch), ['dynamic_sampling', 'overlong_shaping']);
  t.hasStrict(batch, { dynamic_sampling: { max_rounds: 30 }, overlong_shaping: { max_length: 2048, buffer: 512, penalty: 0.5 } });
  const shaped = await configOf(t, text, ['algorithm.filter_groups.metric=seq_final_reward']);
  t.strictSame(Object.keys(shaped.batch), ['overlong_shaping', 'dynamic_sampling']);
  const loop = '+reward_model.reward_kwargs={max_resp_len:1000,overlong_buffer_cfg:{enable:true,len:100,penalty_factor:1}}';
  t.hasStrict((await configOf(t, text, [loop])).batch.overlong_shaping, { max_length: 1000, buffer: 100, penalty: 1 });
  t.match(messagesOf(importText(t, text, ['algorithm.filter_groups.enable=false'])), /gen_batch_size is 1536, which is unsupported/);
});

t.test("LoRA's dropout imports where it acts on the input, and a saved adapter turns LoRA on in verl", async (t) => {
  const text = `${NEMO}policy: {dtensor_cfg: {lora_cfg: {enabled: true, dropout: 0.1}}}`;
  const refused = importText(t, text);
  t.match(messagesOf(refused), /dropout_position is by default "post", which is unsupported/);
  t.equal((await configOf(t, text, offeredOverrides(refused))).lora.dropout, 0.1);
  const { lora } = await configOf(t, VERL, ['+actor_rollout_ref.model.lora_adapter_path=sft']);
  t.hasStrict(lora, { plugin: 'standard', restore_from: 'sft' });
});

t.test('importance weights for the sampler are 1 in a recipe, unless they come from cutting the distribution', async (t) => {
  const correction = '+algorithm.rollout_correction.rollout_is=token';
  for (const imported of [importText(t, NEMO, ['+loss_fn.use_importance_sampling_correction=true']), importText(t, VERL, [correction])]) {
    t.match(imported.recipe, /sampler\.importance_sampling/);
  }
  t.match(messagesOf(importText(t, VERL, [correction, '+actor_rollout_ref.rollout.top_p=0.9'])), /rollout_is is "token", which is unsupp/);
});

t.test("verl's GSPO has no dual clip, and in earlier releases its own aggregation", async (t) => {
  const gspo = `+${ACTOR}.policy_loss.loss_mode=gspo`;
  t.hasStrict(await configOf(t, VERL, [gspo]), { clipping: { plugin: 'gspo', dual: null }, loss: { aggregation: 'token-mean' } });
  t.equal((await configOf(t, VERL, [gspo, EARLIER])).loss.aggregation, 'seq-mean-token-mean');
});

t.test("verl's current keys are read as that release reads them", async (t) => {
  const text = `algorithm: {adv_estimator: grpo, filter_groups: {enable: true}}
trainer: {total_training_steps: 40, max_actor_ckpt_to_keep: 2, val_only: true, val_before_train: false}
reward: {reward_manager: {name: dapo}, reward_kwargs: {max_resp_len: 500, overlong_buffer_cfg: {enable: true, len: 50, penalty_factor: 1}}}
actor_rollout_ref:
  actor: {optim: {lr_warmup_steps: 0, lr_warmup_steps_ratio: 0.1}}
  rollout: {agent: {default_agent_loop: tool_agent}, multi_turn: {max_assistant_turns: 5}}
`;
  const config = await configOf(t, text);
  t.strictSame(Object.keys(config.batch), ['overlong_shaping', 'dynamic_sampling']);
  t.hasStrict(config, {
    batch: { overlong_shaping: { max_length: 500, buffer: 50 } },
    grpo: { max_num_steps: 40, max_rollout_turns: 5 },
    checkpointing: { keep_top_k: 2, metric_name: null },
    scheduler: { warmup_steps: 4 },
  });
  t.notMatch(importText(t, text).departures.join(), 'main_ppo');
  const former = text.replace('reward: {reward_manager: {name: dapo}', 'reward_model: {reward_manager: dapo');
  t.match(importText(t, former).departures.join(), 'may have had no length penalty');
});

t.test("a key that no row names passes at verl's default, and only there", async (t) => {
  const key = 'actor_rollout_ref.rollout.repetition_penalty';
  t.match(importText(t, VERL, [`+${key}=1.0`]), { problems: { length: 0 }, account: { 2: { key, fate: 'inert' } } });
  t.match(messagesOf(importText(t, VERL, [`+${key}=1.1`])), /repetition_penalty is known .* only at verl \S+'s default, 1\n.*'~actor/);
  t.match(messagesOf(importText(t, VERL, ['+trainer.new_trick=null'])), /new_trick is not a key.*\n.*remove it from the file/);
});

const UNSUPPORTED = [
  [NEMO, 'grpo.seq_logprob_error_threshold=2', 'grpo.advantage_clip_low=0'],
  [NEMO, 'loss_fn.disable_ppo_ratio=true', 'grpo.adv_estimator.name=gdpo', 'policy.generation.top_p=0.9'],
  [NEMO, 'policy.hf_config_overrides.a.b=1'],
  [NEMO, 'policy.optimizer.name=torch.optim.SGD', 'policy.generation.bad_words=[a]'],
  [NEMO, `policy.scheduler=[{name:${TORCH}.StepLR,kwargs:{step_size:3}},{milestones:[]}]`],
  [NEMO, `policy.scheduler=[{name:${TORCH}.CosineAnnealingLR,kwargs:{T_max:10}},{milestones:[]}]`],
  [NEMO, `policy.scheduler=[{name:${TORCH}.ConstantLR,kwargs:{}},{milestones:[]}]`],
  [VERL, `${ACTOR}.policy_loss.loss_mode=sapo`, 'algorithm.use_kl_in_reward=true', 'reward_model.overlong_buffer.enable=true'],
  [VERL, 'trainer.v1.trainer_mode=separate_async', 'distillation.enabled=true', 'reward.reward_model.enable=true'],
  [VERL, `${ACTOR}.fsdp_config.qat.enable=true`, `${ACTOR}.strategy=torchtitan`, 'skip.rollout_tq.enable=true'],
  [VERL, `${ACTOR}.optim.override_optimizer_config.amsgrad=true`, 'reward_model.enable=true', `${ACTOR}.loss_agg_mode=constructor`],
];

for (const [text, ...settings] of UNSUPPORTED) {
  t.test(`refused together, each with a way on: ${settings.join(' ')}`, async (t) => {
    const overrides = settings.map((setting) => `+${setting}`);
    const imported = importText(t, text, overrides);
    t.equal(imported.recipe, undefined);
    t.equal(imported.problems.length, settings.length, messagesOf(imported));
    for (const setting of settings) t.equal(fatesOf(imported)[setting.split('=')[0]], 'unsupported');
    t.same(importText(t, text, [...overrides, ...offeredOverrides(imported)]).problems, []);
  });
}

t.test('an unknown key or a wrong value is an error at its line', async (t) => {
  const cases = [
    ['loss_fn:\n  ratio_clip_mx: 0.3', /config.yaml:3:\d+ .*ratio_clip_mx is not a key of NeMo RL.*\n.*mean loss_fn.ratio_clip_max\?/],
    ['policy:\n  new_trick: false', /config.yaml:3:\d+ .*new_trick is not a key.*\n.*'~policy.new_trick'/],
    ['loss_fn.ratio_clip_max: 0.3', /a dotted key is one key/],
    ['__proto__: {x: 1}', /__proto__.x is not a key/],
    ['loss_fn: 3', /loss_fn must be a section/],
    ['loss_fn:\n  token_level_loss: "false"', /config.yaml:3:\d+ .*token_level_loss must be true or false/],
    ['loss_fn:\n  ratio_clip_max: 0,28', /config.yaml:3:\d+ .*ratio_clip_max must be a number/],
    ['policy:\n  generation: {temperature: 0}', /config.yaml:3:\d+ .*as a recipe, policy.generation.temperature must be/],
    ['policy:\n  megatron_cfg: {enabled: maybe}', /enabled must be true or false/],
  ];
  for (const [text, message] of cases) {
    const imported = importText(t, `${NEMO}${text}\n`);
    t.equal(imported.recipe, undefined);
    t.match(messagesOf(imported), message);
  }
});

t.test('other files are refused by what they are', async (t) => {
  const folder = writeFolder(t, {
    'sft.yaml': 'sft: {seed: 1}\npolicy: {}',
    'own.yaml': 'recipe: 1',
    'empty.yaml': '',
    'curly.yaml': 'policy: {model_name: “a”}',
  });
  const refused = (name) => refusal(folder, () => importConfig(join(folder, name), [], { plugins }));
  t.match(await refused('sft.yaml'), /for NeMo RL's sft/);
  t.match(await refused('own.yaml'), /a recipe already/);
  t.match(await refused('empty.yaml'), /not a GRPO config/);
  t.match(await refused('curly.yaml'), /curly/);
  t.match(await refused('absent.yaml'), /there is no file absent.yaml/);
});

t.test('text stays text', async (t) => {
  const text = `${NEMO}policy: {model_name: 'a\\\${b} # c', tokenizer: {chat_template_kwargs: {on: 'no', __proto__: 1}}}`;
  const { policy } = await configOf(t, text.replace('{on:', '{"on":'));
  t.equal(policy.model_name, 'a${b} # c');
  t.same(Object.entries(policy.tokenizer.chat_template_kwargs), [['on', 'no'], ['__proto__', 1]]);
});
