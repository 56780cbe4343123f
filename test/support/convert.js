import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import omit from 'lodash/omit.js';
import { packageRoot } from '#core/base/paths.js';
import { importConfig } from '#core/recipe/convert/import.js';
import { loadRecipe } from '#core/recipe/load.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from './config-files.js';

export const plugins = builtins;
export const TASK = ['env=miniwob', 'agent=element_list'];
const PAPERS = ['da-grpo', 'dr-zero', 'miniwob-grpo', 'mobilegym-sim2real', 'nemo-gridsim', 'openadapt-grpo'];

export function importText(t, text, overrides = [], others = {}) {
  return importConfig(join(writeFolder(t, { 'config.yaml': text, ...others }), 'config.yaml'), overrides, { plugins });
}

/** Loads an import's recipe as a user would, with the `???` filled in by overrides. */
export function loadImported(t, { recipe, problems }, overrides = []) {
  if (recipe === undefined) throw new Error(problems.map(({ message }) => message).join('\n'));
  const cwd = writeFolder(t, {});
  writeFileSync(join(cwd, 'imported.yaml'), recipe);
  return loadRecipe('imported.yaml', [...TASK, ...overrides], { plugins, cwd });
}

/** A small recipe with `overrides`. */
export function recipeWith(t, overrides) {
  const text = 'recipe: 1\nenv: miniwob\nagent: element_list\npolicy: {model_name: org/model}\nloss: {sample_unit: episode}\n';
  return loadRecipe('own.yaml', overrides, { plugins, cwd: writeFolder(t, { 'own.yaml': text }) });
}

/** Every stage with the GRPO objective, of every paper's recipe at each scale. */
export async function shippedStages() {
  const scalesOf = (name) => readdirSync(join(packageRoot, 'recipes', name, 'scale')).map((file) => file.replace('.yaml', ''));
  const load = (name) => scalesOf(name).map((scale) => loadRecipe(name, [`scale=${scale}`], { plugins }));
  const isGrpo = ({ config }) => config.objective.plugin === 'grpo';
  const recipes = await Promise.all(PAPERS.flatMap(load));
  return recipes.flatMap((recipe) => recipe.stages.filter(isGrpo).map((stage) => [recipe, stage]));
}

/** Runs a script of test/oracle/ that takes and gives JSON. */
export function askPeer(script, args, input) {
  const options = { input: JSON.stringify(input), encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 26 };
  return JSON.parse(execFileSync(process.env.RECIPE_VERL_PYTHON, [join(packageRoot, 'test/oracle', script), ...args], options));
}

export function settingsOf({ stages }) {
  return omit(stages.at(-1).config, 'paper');
}

export function fatesOf({ account }) {
  return Object.fromEntries(account.map(({ key, fate }) => [key, fate]));
}

/** The override that each refusal offers, as a shell would pass it. */
export function offeredOverrides({ problems }) {
  return problems.map(({ hint }) => /the override (\S+)$/.exec(hint)?.[1].replaceAll("'", ''));
}

/** Recipes that verl can express whole. Between them they set every key that is mapped. */
export const FOR_VERL = [
  [],
  ['kl={plugin:k3,coef:0.02,input_clamp:20,output_clamp:10}', 'clipping={low:0.1,high:0.28,dual:5}', 'loss.entropy_coef=0.01', 'seed=7'],
  ['kl=k1', 'clipping=none', 'advantage={normalize:false,leave_one_out:true}', 'policy.max_grad_norm=0', 'data.shuffle=false'],
  ['kl=k2', 'advantage.normalize=false', 'loss.aggregation=constant-normalized', 'grpo={num_passes:2,max_rollout_turns:1,val_period:5}'],
  ['policy={train_global_batch_size:16,train_micro_batch_size:2,max_total_sequence_length:900}', 'checkpointing.save_period=3'],
  ['lora={plugin:standard,rank:4,alpha:8,target_modules:[q_proj,v_proj]}', 'optimizer={lr:3e-7,betas:[0.8,0.95],eps:1e-6,weight_decay:0}'],
  ['scheduler={plugin:cosine,warmup_steps:2,warmup_start:0,min_factor:0.1}', 'grpo={val_at_start:false,val_at_end:false}'],
  ['policy.generation={temperature:0.7,top_p:0.9,top_k:20,val_temperature:0,val_top_p:1}', 'grpo.max_rollout_turns=6'],
  ['clipping=gspo', 'loss.aggregation=seq-mean-token-mean', 'grpo.val_num_generations_per_prompt=4'],
  ['clipping={plugin:cispo,high:0.28}', 'batch=[overlong_shaping]', 'batch.overlong_shaping={max_length:100,buffer:10,penalty:2}'],
  ['lora={plugin:standard,restore_from:adapters/sft}', 'checkpointing={save_period:2,keep_top_k:3,metric_name:null}'],
  ['batch=[dynamic_sampling]', 'batch.dynamic_sampling.max_rounds=1000000000'],
  ['policy.model_name="my models/a,b \\${x}"'],
  ['policy.model_name="my models/a,b"', 'policy.tokenizer.chat_template_kwargs={enable_thinking:false,mode:"1",tone:"a b"}'],
];

/** The same for NeMo RL. */
export const FOR_NEMO = [
  [],
  ['kl={plugin:k2,coef:0.1,importance_weight:unit,input_clamp:5}', 'advantage.leave_one_out=true', 'clipping.dual=3', 'seed=3'],
  ['kl={plugin:k3,importance_weight:ratio}', 'loss.aggregation=seq-mean-token-mean', 'clipping=none', 'policy.max_grad_norm=0'],
  ['lora={plugin:standard,rank:4,init:uniform,target_modules:[q_proj]}', 'policy.max_total_sequence_length=900'],
  ['scheduler={plugin:cosine,warmup_steps:3,min_factor:0.1}', 'grpo={max_rollout_turns:3,val_period:2}', 'checkpointing.save_period=4'],
  ['scheduler={plugin:cosine,decay_steps:50}', 'policy.generation.stop_strings=["no","\\${x}"]'],
  ['clipping=gspo', 'loss.aggregation=seq-mean-token-mean', 'checkpointing={keep_top_k:2,metric_name:val:mean_reward}'],
  [
    'clipping={plugin:cispo,low:1,high:5}',
    'batch=[reward_scaling,dynamic_sampling,overlong_shaping,overlong_filtering]',
    'batch.reward_scaling.target_min=-1',
    'batch.dynamic_sampling.max_rounds=4',
    'batch.overlong_shaping={max_length:100,buffer:10,penalty:2}',
  ],
  ['scheduler={warmup_steps:4,warmup_start:0.2}', 'lora={plugin:standard,dropout:0.1,restore_from:adapters/sft}'],
  ['scheduler.warmup_steps=2', 'optimizer={lr:3e-7,betas:[0.8,0.95],eps:1e-6,weight_decay:0}'],
];
