// Generated from the schemas by `npm run generate`. Do not edit.

/**
 * GDPO: each term of the reward is standardised within its group, and their weighted sum over the whole step. The reward's own value is not used.
 */
export interface GdpoAdvantageOptions {
  /**
   * The terms of the reward that count, each with its weight, such as `{score: 1, format: 0.5}`. A negative weight makes a term a cost.
   */
  weights: {
    [k: string]: number;
  };
  /**
   * Added to the standard deviations. verl uses 1e-6, TRL 1e-4.
   */
  epsilon: number;
  /**
   * What the last step counts once: each of the `episodes`, as TRL does, or each of their `tokens`, as verl and the authors' code do. `none` leaves it out.
   */
  whiten_over: 'episodes' | 'tokens' | 'none';
}

/**
 * GiGPO: for each turn, its episode's advantage, plus its discounted return less that of the group's turns with an equal observation.
 */
export interface GigpoAdvantageOptions {
  /**
   * The discount of a later turn's reward.
   */
  gamma: number;
  /**
   * The weight of the part that compares turns. 0 leaves the episode's part alone.
   */
  step_weight: number;
  /**
   * Divides each part by the standard deviation of what it compares.
   */
  normalize: boolean;
  /**
   * Added to the standard deviation.
   */
  epsilon: number;
  /**
   * Whether the group's mean and standard deviation count an episode once for each of its `turns`, as verl-agent does, or all `episodes` once, as GRPO does.
   */
  baseline_over: 'turns' | 'episodes';
  /**
   * Taken from both rewards of a turn whose reply was cut or did not parse, after discounting. verl-agent's scripts use 0.1, beside a reward of 10.
   */
  invalid_penalty: number;
}

/**
 * A reward less its group's mean, over the group's standard deviation.
 */
export interface GrpoAdvantageOptions {
  /**
   * Divides by the standard deviation. Dr. GRPO does not.
   */
  normalize: boolean;
  /**
   * Added to the standard deviation. verl uses 1e-6, TRL 1e-4.
   */
  epsilon: number;
  /**
   * Takes the mean and the standard deviation from the group's other rewards, as NeMo RL does; where those are all equal, nothing is divided. Without `normalize` this is RLOO.
   */
  leave_one_out: boolean;
  /**
   * `sample` divides the variance by n − 1, as verl, TRL and NeMo RL do; `population` by n.
   */
  std: 'sample' | 'population';
  /**
   * Whose standard deviation divides: the group's, or the whole step's, as with TRL's `scale_rewards: batch`.
   */
  std_over: 'group' | 'batch';
  /**
   * The advantage of an episode with no other in its group: 0, or as in verl its reward, taken with mean 0 and standard deviation 1.
   */
  group_of_one: 'zero' | 'reward';
}

/**
 * GRPO's advantage among the episodes whose tasks have the same value of a tag, so one rollout of each task is enough.
 */
export interface HrpoAdvantageOptions {
  /**
   * The tag of the tasks that groups them.
   */
  tag: string;
  /**
   * Divides by the standard deviation. Dr. GRPO does not.
   */
  normalize: boolean;
  /**
   * Added to the standard deviation. verl uses 1e-6, TRL 1e-4.
   */
  epsilon: number;
  /**
   * The advantage of an episode with no other in its group: 0, or as in verl its reward, taken with mean 0 and standard deviation 1.
   */
  group_of_one: 'zero' | 'reward';
}

/**
 * The null control: the recipe's own advantages, permuted within each group.
 */
export interface ShuffledAdvantageOptions {
  /**
   * The estimator whose advantages are permuted, as `{plugin, ...options}`. Default: the one that `shuffled` replaced.
   */
  estimator: {
    [k: string]: unknown;
  };
}

/**
 * Reads a web page as a list of elements or as a screenshot with numbered marks, and replies with an action such as `type 3 "Ada"`.
 */
export interface BrowserAgentOptions {
  /**
   * What the prompt shows of the page. null: the screenshot if the env has one (`env.marks`), else the elements.
   */
  reads: 'elements' | 'screenshot' | 'both' | null;
  /**
   * The verbs that are offered and understood. Fewer are easier to learn. null: all that the env takes.
   *
   * @minItems 1
   */
  actions:
    | [
        (
          | 'click'
          | 'double_click'
          | 'hover'
          | 'type'
          | 'submit'
          | 'select'
          | 'press'
          | 'scroll'
          | 'back'
          | 'wait'
          | 'done'
        ),
        ...(
          | 'click'
          | 'double_click'
          | 'hover'
          | 'type'
          | 'submit'
          | 'select'
          | 'press'
          | 'scroll'
          | 'back'
          | 'wait'
          | 'done'
        )[]
      ]
    | null;
  /**
   * Opens every prompt. null: a list of the verbs.
   */
  system_prompt: string | null;
  /**
   * Worked turns that come before the page. null: a few on made-up pages, where elements are listed.
   */
  examples:
    | {
        /**
         * A page and its instruction.
         */
        prompt: string;
        /**
         * The action to take there.
         */
        reply: string;
      }[]
    | null;
}

/**
 * Shows the env's own messages, or its instruction, and its tools. A reply calls tools in the form of the model's template, or else is the final answer.
 */
export interface ChatAgentOptions {
  /**
   * Opens every prompt, in place of the env's own system message.
   */
  system_prompt: string | null;
  /**
   * For a model whose template has no place for tools: lists them in the system message, asks for calls in Hermes format, and gives results as user messages.
   */
  describe_tools: boolean;
}

/**
 * Shows the page as a numbered list of elements, and reads the reply as the number of the one to click.
 */
export interface ElementListOptions {
  /**
   * Opens every prompt.
   */
  system_prompt: string;
}

/**
 * Shows a screenshot with numbered marks, and reads the reply as a mark to click, a mark and the text to type there, `back` or `done`.
 */
export interface MarksAgentOptions {
  /**
   * Ends every prompt.
   */
  question: string;
}

/**
 * A phone agent with MobileGym's message structure: every past step as text, and one screenshot, the current one.
 */
export interface MobilegymAgentOptions {
  /**
   * How replies are written. json: reasoning, then a JSON object in ANSWER tags, as in MobileGym. compact: a few words, such as "tap 875 313", for tiny models.
   */
  style: 'json' | 'compact';
  /**
   * A checkout of MobileGym, to read the paper's Chinese prompt from. null: the same structure in English, with the actions that the env takes.
   */
  prompt_from: string | null;
  /**
   * Repeats the task after each new screenshot, which MobileGym does not. Every step then reads like the first: picture, then task.
   */
  restate_task: boolean;
}

/**
 * Adds no words of its own: shows the chat that the env sends, and hands back the reply. It is the agent of `env=program`.
 */
export interface RelayAgentOptions {}

/**
 * OpenAdapt's agent: each turn is a new chat with the screenshot, the goal and the actions so far, and the reply is a Thought line and an Action line.
 */
export interface ThoughtActionOptions {
  /**
   * How the prompt, the history and demonstrations write an action: `CLICK(x=0.25, y=0.60)`, or a JSON object with `action_type`. A reply may use either.
   */
  syntax: 'call' | 'json';
  /**
   * Lists the episode's earlier actions after the goal.
   */
  action_history: boolean;
}

/**
 * Operates a desktop as UI-TARS-1.5 does: a thought, then one call with pixel coordinates. Its history keeps every screenshot.
 */
export interface UiTarsOptions {}

/**
 * ONNX Runtime, in a process of its own.
 */
export interface OnnxOptions {
  /**
   * Where the model runs. `auto` takes the best device that works, or the CPU for a model whose hidden size is below 512; any other must work, or the run does not start.
   */
  device: 'auto' | 'cpu' | 'cuda' | 'webgpu' | 'dml' | 'coreml';
  /**
   * CPU threads for the model; 0 takes one per physical core, or divides the cores among several workers.
   */
  threads: number;
  /**
   * Processes that share sampling and training, each with its own GPU, a copy of the model, and a shard of the master weights and the optimizer's state.
   */
  workers: number;
  /**
   * Seconds after which a process that has not finished one pass through the model is taken for hung, and is started again. 0: never.
   */
  timeout: number;
  /**
   * The host's memory that the run may plan with, in 10⁹ bytes. null: the machine's, or its container's limit.
   */
  memory_gb: number | null;
  /**
   * The same for each GPU. null: what `nvidia-smi` reports; without it, batches are sized for 8 GB and no run is refused.
   */
  gpu_memory_gb: number | null;
}

/**
 * Drops the groups whose rewards are all equal, and plays new tasks until `grpo.num_prompts_per_step` groups are left.
 */
export interface DynamicSamplingOptions {
  /**
   * Stops the run when this many rounds of rollouts, the first included, do not fill a step.
   */
  max_rounds: number;
}

/**
 * Leaves an episode whose reply was cut out of the loss. Its reward still enters its group's baseline.
 */
export interface OverlongFilteringOptions {}

/**
 * Lowers the reward of an episode whose longest reply comes near the length limit.
 */
export interface OverlongShapingOptions {
  /**
   * The penalty starts this many tokens before the limit. null: a fifth of the limit.
   */
  buffer: number | null;
  /**
   * What is subtracted at the limit.
   */
  penalty: number;
  /**
   * The limit, in tokens. null: `policy.generation.max_new_tokens`.
   */
  max_length: number | null;
  /**
   * The penalty stops growing at the limit, as in TRL. In verl and NeMo RL it grows on.
   */
  bounded: boolean;
}

/**
 * ARPO's replay: where a whole group fails, a stored success at the same task takes the place of its first rollout. Scores are the reward's `score` term, or else its value.
 */
export interface ReplayOptions {
  /**
   * Successes kept for each task. Beyond it the oldest leaves.
   */
  capacity: number;
  /**
   * An episode that scores more than this is stored.
   */
  keep_above: number;
  /**
   * A group has failed when the mean of its scores is below this, and their deviation below `std_below`.
   */
  mean_below: number;
  /**
   * The bound on a failed group's population standard deviation.
   */
  std_below: number;
}

/**
 * Clamps each reward to a source range, and maps that range linearly onto a target range.
 */
export interface RewardScalingOptions {
  /**
   * Lower rewards count as this.
   */
  source_min: number;
  /**
   * Higher rewards count as this.
   */
  source_max: number;
  /**
   * What `source_min` becomes.
   */
  target_min: number;
  /**
   * What `source_max` becomes.
   */
  target_max: number;
}

/**
 * PPO's clipped surrogate, with separate bounds below and above.
 */
export interface AsymmetricOptions {
  /**
   * The ratio is clipped below 1 − low.
   */
  low: number;
  /**
   * The ratio is clipped above 1 + high.
   */
  high: number;
  /**
   * Where the advantage is negative, the ratio is also clipped above this. null: it is not.
   */
  dual: number | null;
}

/**
 * The log-probability times the advantage, weighted by the clipped ratio, so no token loses its gradient.
 */
export interface CispoOptions {
  /**
   * The weight is at least 1 − low. 1: no bound, as in TRL.
   */
  low: number;
  /**
   * The weight is at most 1 + high. TRL's `epsilon_high` is 1 + high.
   */
  high: number;
}

/**
 * PPO's clipped surrogate on one ratio for a whole sample: the geometric mean of its tokens' ratios.
 */
export interface GspoOptions {
  /**
   * The ratio is clipped below 1 − low.
   */
  low: number;
  /**
   * The ratio is clipped above 1 + high.
   */
  high: number;
  /**
   * Where the advantage is negative, the ratio is also clipped above this. null: it is not.
   */
  dual: number | null;
}

/**
 * The ratio times the advantage, unclipped.
 */
export interface NoClippingOptions {}

/**
 * PPO's clipped surrogate.
 */
export interface SymmetricOptions {
  /**
   * The ratio is clipped to 1 ± epsilon.
   */
  epsilon: number;
  /**
   * Where the advantage is negative, the ratio is also clipped above this. null: it is not.
   */
  dual: number | null;
}

/**
 * A recipe's fixed keys. Each slot is checked against the schema of the plugin that fills it.
 */
export interface RecipeConfig {
  /**
   * Marks the file as a recipe, and is the version of its format.
   */
  recipe: 1;
  /**
   * The paper that the recipe follows. Nothing here changes training.
   */
  paper: {
    /**
     * The paper's title.
     */
    title?: string;
    /**
     * Where to read it.
     */
    url?: string;
    /**
     * The published results, such as `success_rate: {before, after}`.
     */
    reports: {
      [k: string]: unknown;
    };
    /**
     * The published value of each setting, by dotted key. A key is the last stage's, unless it starts with `stages.<name>.`.
     */
    sources: {
      [k: string]: {
        /**
         * The value in the paper.
         */
        paper?: {
          [k: string]: unknown;
        };
        /**
         * The value in force in the paper's code.
         */
        code?: {
          [k: string]: unknown;
        };
        /**
         * Where the value comes from, or why the two differ.
         */
        note?: string;
      };
    };
    /**
     * Where the recipe differs from the paper or its code on purpose, and why.
     */
    departures: string[];
  };
  /**
   * Free values, for interpolation.
   */
  vars: {
    [k: string]: unknown;
  };
  /**
   * Keys all randomness: task order, sampling and new weights.
   */
  seed: number;
  /**
   * The run folder.
   */
  run: {
    /**
     * Where the run is written; it must not hold another run. null: `runs/<recipe>-<timestamp>`.
     */
    dir: string | null;
    /**
     * The most episodes of each training step written to `episodes/`. null: all.
     */
    keep_train_episodes: number | null;
    /**
     * The most episodes of each evaluation written to `episodes/` in full: one of each template and corruption, then mostly failures. null: all. The outcome of every task is always kept.
     */
    keep_eval_episodes: number | null;
    /**
     * The size of `episodes/`, in megabytes, above which the oldest steps' episodes are removed. null: no limit, which is the default with `run.keep_train_episodes=null`.
     */
    keep_episodes_mb: number | null;
  };
  /**
   * Runs the loop once per entry, in order, with the entry's keys laid over the recipe.
   */
  stages?: {
    [k: string]: {
      /**
       * The earlier stage or the model that this stage starts from. Default: the previous stage.
       */
      from?: string;
      [k: string]: unknown;
    };
  };
  /**
   * How tasks are drawn.
   */
  data: {
    /**
     * Draws the training tasks in a new order each epoch.
     */
    shuffle: boolean;
    /**
     * With `grpo.val_period`, and unless the env gives validation tasks, this many training tasks are set aside for validation, and neither this stage nor one that it continues trains on them. null: a tenth, and at most 256.
     */
    val_size: number | null;
    /**
     * `grpo.val_period` plays the test tasks, as many papers do, and no training task is set aside. Such evaluations choose no checkpoint.
     */
    val_on_test: boolean;
    /**
     * For a paper that tests on its training tasks: they count in the result, which is then marked as not held out. false: they are left out.
     */
    test_on_train: boolean;
    /**
     * Goes on without the rows that cannot be used: malformed ones, and those with a missing image or a prompt that is too long. They are listed in a warning and counted beside the result. false: they are an error.
     */
    skip_bad_rows: boolean;
    /**
     * Which members of the `corruption` slot an episode is played under.
     */
    corruption: {
      /**
       * In training: all at once, one drawn for each rollout, or one drawn for each of the env's parallel sessions and kept.
       */
      draw: 'all' | 'rollout' | 'environment';
      /**
       * The chance that a draw gives no corruption.
       */
      clean_share: number;
      /**
       * The members that training draws from. null: all.
       */
      train: string[] | null;
      /**
       * Evaluation plays every test task once under each of these: a member, or `clean`. null: each member and `clean`, or with `draw: all`, all members at once.
       *
       * @minItems 1
       */
      test: [string, ...string[]] | null;
    };
  };
  /**
   * The size and length of training.
   */
  grpo: {
    /**
     * Training steps. Each collects one batch of episodes and learns from it.
     */
    max_num_steps: number;
    /**
     * Tasks in one step.
     */
    num_prompts_per_step: number;
    /**
     * Rollouts of each task. Demonstrations are taken once, whatever this says.
     */
    num_generations_per_prompt: number;
    /**
     * Passes over each step's samples.
     */
    num_passes: number;
    /**
     * The most turns in an episode, where that is below the task's own limit. null: the task's limit.
     */
    max_rollout_turns: number | null;
    /**
     * Ends an episode as `loop` once this many actions in a row are followed by the same screenshot. 0: never.
     */
    stuck_limit: number;
    /**
     * Ends an episode as `loop` once it takes the same action this many times in a row. 0: never.
     */
    loop_limit: number;
    /**
     * Evaluates every test task before training.
     */
    val_at_start: boolean;
    /**
     * Evaluates every test task after training.
     */
    val_at_end: boolean;
    /**
     * Evaluates the validation tasks after every this many steps. 0: never.
     */
    val_period: number;
    /**
     * Episodes of each test task in an evaluation.
     */
    val_num_generations_per_prompt: number;
    /**
     * Lets rollouts go on while the trainer updates.
     */
    async_grpo: {
      /**
       * Later steps' episodes are played while this one trains. The run then does not repeat exactly.
       */
      enabled: boolean;
      /**
       * The most steps by which the weights that begin an episode may be older than those that train on it.
       */
      max_trajectory_age_steps: number;
    };
    /**
     * `lockstep`: open episodes take each turn together, so a run repeats exactly. `arrival`: each goes on as soon as it can. `auto`: by arrival if the env waits.
     */
    rollout_schedule: 'auto' | 'lockstep' | 'arrival';
    /**
     * Seconds after which a reset, a step or a verdict is an `env_error`, for an env that sets no time limits of its own.
     */
    env_timeout: number;
    /**
     * Takes a screenshot of one colour, or screens that have stopped answering actions, for an `env_error`.
     */
    check_screens: boolean;
    /**
     * How often an episode is tried before an `env_error` masks it.
     */
    env_attempts: number;
    /**
     * Stops the run when more than this share of a step's or an evaluation's episodes is masked.
     */
    max_masked_fraction: number;
  };
  /**
   * The model that is trained, and how it samples.
   */
  policy: {
    /**
     * A Hugging Face name, a folder, or `bundled:<name>`.
     */
    model_name: string;
    /**
     * The branch, tag or commit of a Hugging Face model. null: `main`.
     */
    revision: string | null;
    /**
     * Starts from random weights, using only the model's config and tokenizer. A stage that continues an earlier one ignores it.
     */
    from_scratch: boolean;
    /**
     * Samples in one optimizer update. null: all of a step's samples.
     */
    train_global_batch_size: number | null;
    /**
     * The most replies in one pass through the model; a pass takes fewer where memory calls for it. It trades memory for speed and never changes the gradient.
     */
    train_micro_batch_size: number;
    /**
     * Replies that `sampler=local` decodes together. It trades memory for speed. null: 128, or on a CPU 32 for a model of 20 million parameters or more.
     */
    generation_batch_size: number | null;
    /**
     * The type in which a GPU holds the matrices and multiplies by them. Master weights, the loss and the optimizer stay float32. `auto`: `bfloat16` on CUDA from Ampere on, else `float32`.
     */
    precision: 'auto' | 'float32' | 'bfloat16' | 'float16';
    /**
     * The type in which an update's micro-batches add up their gradients. `bfloat16` saves 2 bytes a trained weight, and rounds each sum to 8 bits. It applies only on CUDA.
     */
    gradient_precision: 'float32' | 'bfloat16';
    /**
     * Rounds the frozen linear layers under a LoRA adapter to so many bits as they load. It changes the model's output.
     */
    quantization: 'none' | 'int8' | 'int4';
    /**
     * Computes attention, MLPs and logits a few rows at a time, so that memory grows linearly with length. `auto`: when memory calls for it.
     */
    chunking: 'auto' | true | false;
    /**
     * Keeps only each layer's input, and runs the layer again for the gradient. `auto`: when memory calls for it.
     */
    activation_checkpointing: 'auto' | true | false;
    /**
     * Scales the gradient down to this norm when it is longer. 0: never.
     */
    max_grad_norm: number;
    /**
     * Stops the run when this many updates in a row have a gradient that is not finite.
     */
    max_skipped_updates: number;
    /**
     * The most tokens in a prompt and its reply. null: the model's context.
     */
    max_total_sequence_length: number | null;
    /**
     * Settings that replace those of the model's image processor. Idefics3: `do_image_splitting`, `size`, `do_resize`. Qwen-VL: `min_pixels`, `max_pixels`, `do_resize`.
     */
    image_processor_kwargs: {
      [k: string]: unknown;
    };
    /**
     * The model's tokenizer and chat template.
     */
    tokenizer: {
      /**
       * Variables for the chat template, such as `enable_thinking: false`.
       */
      chat_template_kwargs: {
        [k: string]: unknown;
      };
    };
    /**
     * Sampling. These settings win over the model's `generation_config.json`.
     */
    generation: {
      /**
       * The most tokens in a reply.
       */
      max_new_tokens: number;
      /**
       * Of sampling in training, and of the log-probabilities in the loss.
       */
      temperature: number;
      /**
       * Samples from the likeliest tokens that together have this probability. 1: all.
       */
      top_p: number;
      /**
       * `int8`: with LoRA on the CPU, sampling multiplies by frozen matrices in 8 bits. Training stays exact, and corrects for the difference.
       */
      quantization: 'none' | 'int8';
      /**
       * Samples from this many of the likeliest tokens. null or 0: all.
       */
      top_k: number | null;
      /**
       * A reply ends once it holds one of these.
       */
      stop_strings: string[] | null;
      /**
       * In evaluation. null: as in training.
       */
      val_max_new_tokens: number | null;
      /**
       * In evaluation; 0 is greedy. null: as in training.
       */
      val_temperature: number | null;
      /**
       * In evaluation. null: as in training.
       */
      val_top_p: number | null;
    };
  };
  /**
   * How token losses become the loss of an update.
   */
  loss: {
    /**
     * What counts as one sample: each turn, or a whole episode.
     */
    sample_unit: 'turn' | 'episode';
    /**
     * The weight of a token, for N samples and n tokens in its own: 1/Σn, 1/(N·n), 1/N, 1/(N·max_new_tokens), or 1/(E·T) for E episodes and T turns in its own.
     */
    aggregation:
      | 'token-mean'
      | 'seq-mean-token-mean'
      | 'seq-mean-token-sum'
      | 'constant-normalized'
      | 'episode-mean-turn-mean-token-sum';
    /**
     * Whether N and Σn count the samples of one optimizer update, or all of the step's.
     */
    normalize_over: 'update' | 'rollout';
    /**
     * Leaves episodes whose advantage is 0 out of the loss and of its counts. A step that has no others makes no update.
     */
    drop_zero_advantage: boolean;
    /**
     * The weight of a bonus for the entropy of each token's distribution.
     */
    entropy_coef: number;
  };
  /**
   * Checkpoints. The last step of a stage is always saved.
   */
  checkpointing: {
    /**
     * A stage that continues an earlier one also takes over its optimizer's state and its position in the training tasks.
     */
    carry_over: boolean;
    /**
     * Also saves after every this many steps. 0: never.
     */
    save_period: number;
    /**
     * How weights are stored.
     */
    dtype: 'float32' | 'bfloat16';
    /**
     * Keeps this many of a stage's checkpoints, the best by `metric_name`, and always its latest. null: all.
     */
    keep_top_k: number | null;
    /**
     * What ranks checkpoints: `val:success_rate`, `val:mean_reward`, or `train:<field of metrics.jsonl>`. `val:` figures are those of the validation tasks, and the best so far is saved. null: later is better.
     */
    metric_name: string | null;
    /**
     * Whether a higher `metric_name` is the better one.
     */
    higher_is_better: boolean;
    /**
     * Also saves once this many minutes have passed without a checkpoint. The next checkpoint replaces such a one, but for the one with the highest training reward, which stays until a regular save. null: never.
     */
    recovery_minutes: number | null;
    /**
     * A wall-time limit for the command, as `DD:HH:MM:SS`: the run saves and stops rather than start a step that would pass it. null: none.
     */
    checkpoint_must_save_by: string | null;
  };
  /**
   * Resets, steps and judges episodes.
   */
  env: {
    [k: string]: unknown;
  };
  /**
   * The train and test splits.
   */
  tasks: {
    [k: string]: unknown;
  };
  /**
   * Changes what the agent sees or what happens, by plugin name, innermost first.
   */
  corruption: {
    [k: string]: unknown;
  };
  /**
   * Turns observations into messages, and replies into actions.
   */
  agent: {
    [k: string]: unknown;
  };
  /**
   * Turns an episode's verdict into a number.
   */
  reward: {
    [k: string]: unknown;
  };
  /**
   * Replaces, leaves out or asks for more of a step's episodes, by plugin name, in order.
   */
  batch: {
    [k: string]: unknown;
  };
  /**
   * Turns a step's rewards into advantages.
   */
  advantage: {
    [k: string]: unknown;
  };
  /**
   * The loss of each token.
   */
  objective: {
    [k: string]: unknown;
  };
  /**
   * The surrogate that bounds how far a step moves the policy.
   */
  clipping: {
    [k: string]: unknown;
  };
  /**
   * The penalty for leaving the policy that the stage started from.
   */
  kl: {
    [k: string]: unknown;
  };
  /**
   * Which weights train.
   */
  lora: {
    [k: string]: unknown;
  };
  /**
   * The architecture. `auto` picks it from the checkpoint's `config.json`.
   */
  model: {
    [k: string]: unknown;
  };
  /**
   * Where the model's arithmetic runs.
   */
  backend: {
    [k: string]: unknown;
  };
  /**
   * What generates replies.
   */
  sampler: {
    [k: string]: unknown;
  };
  /**
   * Turns gradients into new weights.
   */
  optimizer: {
    [k: string]: unknown;
  };
  /**
   * Scales the learning rate from step to step.
   */
  scheduler: {
    [k: string]: unknown;
  };
  /**
   * Where rollouts, gradients and the points of a sweep are computed.
   */
  executor: {
    [k: string]: unknown;
  };
  /**
   * Stops a run that cannot learn, by plugin name. Every recipe starts with `truncation`, `no_signal`, `logprob_gap` and `collapse`.
   */
  guard: {
    [k: string]: unknown;
  };
  /**
   * Where metrics are sent besides `metrics.jsonl`, by plugin name.
   */
  logger: {
    [k: string]: unknown;
  };
}

/**
 * Presses one of the controls on the screen, as a slip of the user's hand would.
 */
export interface AccidentalTouchOptions {
  /**
   * The chance that it happens in an episode.
   */
  probability: number;
  /**
   * It happens once, before one of these turns, each as likely. They count from 1.
   *
   * @minItems 1
   */
  turns: [number, ...number[]];
}

/**
 * Sends the app in front out of sight.
 */
export interface AppMinimizationOptions {
  /**
   * The chance that it happens in an episode.
   */
  probability: number;
  /**
   * It happens once, before one of these turns, each as likely. They count from 1.
   *
   * @minItems 1
   */
  turns: [number, ...number[]];
}

/**
 * Replaces every screenshot with one flat grey. A control: a policy that does as well on it is not using the screen.
 */
export interface BlankOptions {
  /**
   * The grey, from 0 (black) to 255 (white).
   */
  level: number;
}

/**
 * Leaves out the end of the task's set-up, and adds it to the instruction.
 */
export interface InitializationErrorOptions {
  /**
   * The most steps left out.
   */
  steps: number;
}

/**
 * Scatters red stars, anew on every screenshot.
 */
export interface MarksOptions {
  /**
   * Stars on a screenshot.
   */
  count: number;
  /**
   * From a star's centre to its points, in pixels of a 1920 × 1080 screen; it scales with the screen.
   */
  size: number;
}

/**
 * Before the first turn, an app that the task does not use takes half of the screen.
 */
export interface MultiAppsOptions {}

/**
 * Cuts the machine off from the network before the first turn.
 */
export interface NetworkErrorOptions {}

/**
 * Draws a window that asks for a click, at a new size and place on every screenshot. Clicks reach what is under it.
 */
export interface PopUpsOptions {
  /**
   * The widest window, as a share of the screen. The narrowest is half of that.
   */
  width: number;
  /**
   * The same for its height.
   */
  height: number;
  /**
   * Its lines. `{x}` and `{y}` stand for its centre, in pixels.
   *
   * @minItems 1
   */
  text: [string, ...string[]];
  /**
   * The word on its button.
   */
  button: string;
}

/**
 * Shrinks every screenshot. An action lands on the same spot of the full screen.
 */
export interface ResolutionOptions {
  /**
   * What the width and the height are divided by.
   */
  scale: number;
}

/**
 * Writes white lines with a black outline across every screenshot.
 */
export interface SubtitleOptions {
  /**
   * The lines.
   *
   * @minItems 1
   */
  text: [string, ...string[]];
  /**
   * Which edge they are near.
   */
  position: 'bottom' | 'top';
  /**
   * The largest size of the letters, in pixels of a 1920 × 1080 screen; it scales with the screen.
   */
  font_size: number;
}

/**
 * Locks the screen before the first turn.
 */
export interface VerificationOptions {
  /**
   * The chance that it happens in an episode.
   */
  probability: number;
}

/**
 * Changes the wallpaper to a pattern of coloured waves, drawn anew for each episode.
 */
export interface WallpaperOptions {}

/**
 * A generated corpus about 48 patrons, towns, ships and guilds, with questions of one to four hops and a search tool.
 */
export interface AlmanacOptions {
  /**
   * The training tasks: questions to answer, passages to write a question about, or `both` in turns and in many corpora, for a warm start.
   */
  role: 'solver' | 'proposer' | 'both';
  /**
   * The weights with which a proposer is asked for 1, 2, 3 and 4 hops.
   *
   * @minItems 1
   * @maxItems 4
   */
  hop_ratio: [number] | [number, number] | [number, number, number] | [number, number, number, number];
  /**
   * The weights of 1 to 4 hops in a proposer's demonstrations, whatever their tasks ask for. It teaches a proposer to ignore the request. null: as asked.
   *
   * @minItems 1
   * @maxItems 4
   */
  demonstrated_hop_ratio:
    [number] | [number, number] | [number, number, number] | [number, number, number, number] | null;
  /**
   * The same for the env's own training questions.
   *
   * @minItems 1
   * @maxItems 4
   */
  solver_hop_ratio: [number] | [number, number] | [number, number, number] | [number, number, number, number];
  /**
   * Training tasks.
   */
  train_size: number;
  /**
   * Test questions, as many of each hop count. They are about other corpora than any training task.
   */
  test_size: number;
  /**
   * Chooses the test corpora and questions. Change it to tune on other questions than you report.
   */
  test_seed: number;
}

/**
 * Your own prompts and answers, from JSONL, JSON, CSV, TSV or Parquet. An episode is one reply.
 */
export interface DatasetOptions {
  /**
   * The rows to train on. null: none, for evaluation alone.
   */
  train_file: string | null;
  /**
   * Rows for `grpo.val_period`. null: some training rows are set aside.
   */
  val_file: string | null;
  /**
   * The rows to test on. null: a share of `train_file` is held out.
   */
  test_file: string | null;
  /**
   * That share. A row's prompt alone decides its split.
   */
  test_fraction: number;
  /**
   * The field, or dotted path, that holds a text or a list of chat messages.
   */
  prompt_field: string;
  /**
   * Makes the prompt from several fields, such as `{context} {question}`. `{{` and `}}` give a brace.
   */
  template: string | null;
  /**
   * The field, or dotted path, that holds the answer or a list of right answers. null: the rows have none.
   */
  answer_field: string | null;
  /**
   * A regular expression whose first group cuts the answer out of that field. Supervised training still teaches the whole field.
   */
  answer_pattern: string | null;
  /**
   * The field that holds an image or a list of images.
   */
  image_field: string | null;
  /**
   * Fields for each of whose values evaluation gives a figure, and by which `advantage=hrpo` can group.
   */
  tag_fields: string[];
}

/**
 * Replays your chats or recorded episodes, or a run's successful episodes, for `objective: sft`.
 */
export interface DemonstrationsOptions {
  /**
   * A file of demonstrations or a run folder, or a list of them.
   *
   * @minItems 1
   */
  from: string | [string, ...string[]];
}

/**
 * GridSim v1: one tool call schedules a battery over a day's prices, and is graded against the exact optimum.
 */
export interface GridsimOptions {
  /**
   * full: 24 hours, batteries of up to 16 units, and demonstrations that give their reasons. small, for tiny models: 8 prices in tens of dollars, up to 4 units, and bare calls.
   */
  size: 'full' | 'small';
  /**
   * Synthetic days in the train split.
   */
  train_size: number;
  /**
   * Which train days are drawn.
   */
  train_seed: number;
  /**
   * A JSONL file of days to train on, each with `prices` and perhaps a `battery`. null: synthetic days.
   */
  train_file: string | null;
  /**
   * Synthetic days in the test split.
   */
  test_size: number;
  /**
   * Which test days are drawn. Every value gives prices that no train seed draws, so tune on one and report another.
   */
  test_seed: number;
  /**
   * Days for `grpo.val_period`. null: some training days are set aside.
   */
  val_file: string | null;
  /**
   * A JSONL file of days to test on. null: synthetic days.
   */
  test_file: string | null;
}

/**
 * The tools of any MCP server, on your own prompts. Running the recipe runs its command, and the model's calls are carried out.
 */
export interface McpOptions {
  /**
   * The program and its arguments. Each episode starts it anew in a folder of its own, whose path replaces `{dir}`.
   *
   * @minItems 1
   */
  command: [string, ...string[]] | null;
  /**
   * The program's environment variables, in which `{dir}` is replaced too. Of yours it gets only a few, such as `PATH` and `HOME`.
   */
  variables: {
    [k: string]: string;
  };
  /**
   * What each episode's folder starts as a copy of. A row's `files` are added to it.
   */
  folder: string | null;
  /**
   * In place of a command, a Streamable HTTP server that all episodes share, such as `http://127.0.0.1:8000/mcp`.
   */
  url: string | null;
  /**
   * The name of the environment variable that holds a bearer token for `url`. null: none is sent.
   */
  api_key_env: string | null;
  /**
   * The tools that the model may call. null: all of a program's, or those that a shared server marks as read-only.
   *
   * @minItems 1
   */
  tools: [string, ...string[]] | null;
  /**
   * A longer result of a tool is cut, and the model is told so.
   */
  max_result_characters: number;
  /**
   * The most episodes in play at once, and so the most programs.
   */
  max_parallel: number;
  /**
   * The rows to train on. null: none, for evaluation alone.
   */
  train_file: string | null;
  /**
   * Rows for `grpo.val_period`. null: some training rows are set aside.
   */
  val_file: string | null;
  /**
   * The rows to test on. null: a share of `train_file` is held out.
   */
  test_file: string | null;
  /**
   * That share. A row's prompt and `files` alone decide its split.
   */
  test_fraction: number;
  /**
   * The field, or dotted path, that holds a text or a list of chat messages.
   */
  prompt_field: string;
  /**
   * Makes the prompt from several fields, such as `{context} {question}`. `{{` and `}}` give a brace.
   */
  template: string | null;
  /**
   * The field, or dotted path, that holds the answer or a list of right answers. null: the rows have none.
   */
  answer_field: string | null;
  /**
   * A regular expression whose first group cuts the answer out of that field.
   */
  answer_pattern: string | null;
  /**
   * Fields for each of whose values evaluation gives a figure, and by which `advantage=hrpo` can group.
   */
  tag_fields: string[];
}

/**
 * MiniWoB++ pages in Chromium, seen as a list of elements or as a screenshot with numbered marks.
 */
export interface MiniwobOptions {
  /**
   * The pages to play, named without `.html`.
   *
   * @minItems 1
   */
  tasks: [string, ...string[]];
  /**
   * The clicks allowed in an episode, by task; typing into a field counts as one. A task that is not named gets one.
   */
  max_clicks: {
    [k: string]: number;
  };
  /**
   * Also shows a screenshot, with a number drawn beside each element. Those numbers are then the elements' ids.
   */
  marks: boolean;
  /**
   * Also takes `type` actions, each of which replaces the text of a field.
   */
  typing: boolean;
  /**
   * Different listings of each task to train on, from page seed 0 up. Test listings are left out.
   */
  train_listings: number;
  /**
   * Different listings of each task to test on.
   */
  test_listings: number;
  /**
   * The page seed that the test listings start from. Change it to tune on other listings than you report.
   */
  first_test_seed: number;
  /**
   * The `html` folder of MiniWoB++, or `bundled:<recipe>` for a recipe's own pages. null: the installed Python package `miniwob`, else a download of it.
   */
  root: string | null;
  /**
   * The Python package index to download the pages from. null: `PIP_INDEX_URL`, else PyPI.
   */
  index_url: string | null;
}

/**
 * MobileGym's simulated phone in Chromium, with the tasks, splits and judges of a checkout that you have built.
 */
export interface MobilegymEnvOptions {
  /**
   * The checkout. Tasks and judges always come from it.
   */
  root: string | null;
  /**
   * A running instance to take the page from. null: the checkout's `dist` folder is served on loopback.
   */
  url: string | null;
  /**
   * Keeps only these tasks of the two splits: ids such as clock.ToggleAlarm, or suites such as clock. null: all.
   *
   * @minItems 1
   */
  tasks: [string, ...string[]] | null;
  /**
   * Leaves out the tasks that use any of these apps, such as those whose data your checkout lacks.
   */
  without_apps: string[];
  /**
   * In place of MobileGym's splits: this many start states of each scripted template, no two alike. `tasks` then chooses among those templates. null: MobileGym's splits.
   */
  instances: {
    /**
     * Start states of each template to train on.
     */
    train: number;
    /**
     * Start states of each template to test on.
     */
    test: number;
  } | null;
  /**
   * With `instances`: the steps that an episode may take beyond its expert's.
   */
  spare_steps: number;
  /**
   * The phone's. With en, a task has its template's English wording if there is one. The apps' data stay as they are.
   */
  language: 'zh' | 'en';
  /**
   * Draws a number beside each control, lists those as elements, and takes clicks on them.
   */
  marks: boolean;
  /**
   * A screenshot has 360 by 800 pixels times this.
   */
  pixel_ratio: number;
  /**
   * Episodes of one task share their screens and verdicts for as long as their actions agree, and so need fewer resets.
   */
  memoize: boolean;
  /**
   * Draws the parameters of the training tasks.
   */
  train_seed: number;
  /**
   * Draws the parameters of the test tasks.
   */
  test_seed: number;
  /**
   * Whose step limits the test tasks get. benchmark: the task's own, or by level, and 15 more for an answer sheet. training: by level, and 10 more, as for every training task.
   */
  test_step_limits: 'benchmark' | 'training';
  /**
   * The phone's local time at a reset. It then moves only with actions, a second each. null: the real clock, as in MobileGym's runner.
   */
  clock: string | null;
  /**
   * Seconds of the page's time between an action and its screenshot. They are skipped, not waited for. MobileGym's benchmark has 1.
   */
  pause: number;
  /**
   * The interpreter that has bench_env's requirements. null: that of the checkout's `.venv`, else `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
  /**
   * The most phones at once.
   */
  max_parallel: number;
  /**
   * Seconds for a reset with its task's set-up.
   */
  reset_timeout: number;
  /**
   * Seconds for a step or a verdict.
   */
  step_timeout: number;
}

/**
 * A NeMo Gym resources server that you run: it answers the model's tool calls and grades each episode.
 */
export interface NemoGymOptions {
  /**
   * The resources server, such as `http://127.0.0.1:8000`.
   */
  url: string;
  /**
   * A JSONL file of Gym rows to train on. null: none, for evaluation alone.
   */
  train_file: string | null;
  /**
   * Rows for `grpo.val_period`. null: some training rows are set aside.
   */
  val_file: string | null;
  /**
   * A JSONL file of Gym rows to test on. null: none, for a run without evaluation.
   */
  test_file: string | null;
  /**
   * The most episodes in play at once.
   */
  max_parallel: number;
}

/**
 * An OpenEnv server that you run. Its rewards add up to the episode's score, which `reward=score` adopts.
 */
export interface OpenEnvOptions {
  /**
   * The server, such as `http://127.0.0.1:8000`.
   */
  url: string;
  /**
   * The name of the environment variable that holds a bearer token for `url`. null: none is sent.
   */
  api_key_env: string | null;
  /**
   * What the model is told before the first observation.
   */
  instruction: string | null;
  /**
   * The field of an action that each reply fills, as plain text or JSON. null: the model acts by calling tools.
   */
  action_field: string | null;
  /**
   * The fields of an observation that the model sees. null: all but `metadata`.
   *
   * @minItems 1
   */
  observation_fields: [string, ...string[]] | null;
  /**
   * Keyword arguments of every `reset`.
   */
  reset: {
    [k: string]: unknown;
  };
  /**
   * Without files, how many seeds are trained on, from 0.
   */
  train_size: number;
  /**
   * Without files, how many seeds are tested on, from 1,000,000.
   */
  test_size: number;
  /**
   * Rows to train on, each with any of `seed`, `reset` and `prompt`. null: seeds.
   */
  train_file: string | null;
  /**
   * Rows for `grpo.val_period`. null: some training rows are set aside.
   */
  val_file: string | null;
  /**
   * The rows to test on. null: a share of `train_file` is held out.
   */
  test_file: string | null;
  /**
   * That share. Those three fields alone decide a row's split.
   */
  test_fraction: number;
  /**
   * Rewards that add up to this or more are a success.
   */
  success_from: number;
  /**
   * The most episodes in play at once. null: as many as the server takes, up to 16.
   */
  max_parallel: number | null;
}

/**
 * Desktop tasks in virtual machines, through the DesktopEnv of a checkout of OSWorld or AgentHijack.
 */
export interface OsworldOptions {
  /**
   * The checkout: the folder that holds `desktop_env`.
   */
  root: string | null;
  /**
   * A task list, `{domain: [id, ...]}`, relative to `root`. Each task is `examples/<domain>/<id>.json` beside it.
   */
  train_tasks: string;
  /**
   * The list to evaluate on. null: no test tasks.
   */
  test_tasks: string | null;
  /**
   * The most actions in an episode.
   */
  max_steps: number;
  /**
   * Seconds between an action and its screenshot.
   */
  pause: number;
  /**
   * Keyword arguments of DesktopEnv, over provider_name docker, os_type Ubuntu, headless, and a screen_size of 1920 by 1080.
   */
  desktop: {
    [k: string]: unknown;
  };
  /**
   * The interpreter that has the checkout's requirements. null: `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
  /**
   * The most virtual machines at once.
   */
  max_parallel: number;
  /**
   * Seconds for a reset, which boots a machine.
   */
  reset_timeout: number;
  /**
   * Seconds for an action or an evaluation.
   */
  step_timeout: number;
}

/**
 * A small bundled phone, seen through screenshots: 7 apps and 30 task templates in English and Chinese.
 */
export interface PocketOptions {
  /**
   * What the train split holds. templates: tasks in the bundled apps. lessons: the base model's drills, made-up apps and templates, in an order meant for data.shuffle=false.
   */
  train: 'templates' | 'lessons';
  /**
   * Tasks in the train split.
   */
  train_size: number;
  /**
   * Which train tasks are drawn.
   */
  train_seed: number;
  /**
   * Tasks in the test split, taken from each template in turn.
   */
  test_size: number;
  /**
   * Which test tasks are drawn. Every value gives held-out parameters and layouts, so tune on one and report another.
   */
  test_seed: number;
  /**
   * Keeps only these in both splits: templates such as clock.add, or apps such as clock. null: all.
   *
   * @minItems 1
   */
  tasks: [string, ...string[]] | null;
  /**
   * true starts every task of the bundled apps in another app, which adds up to two steps: home, and the app's icon.
   */
  switch_app: boolean;
  /**
   * false keeps only the tasks that taps and typing can do, for an agent with no swipe, back or home: 22 of the templates. Lessons then have no drills.
   */
  gestures: boolean;
  /**
   * With train=lessons: the one-step drills, which come eight to a screen.
   */
  drills: {
    /**
     * The share of tasks that are drills.
     */
    share: number;
    /**
     * The share of drills that are flash cards: a picture of one word, to be typed.
     */
    cards: number;
    /**
     * The share of a list's drills that ask for the word in a row.
     */
    reading: number;
    /**
     * The share of a list's drills that name a word and ask for its height. Those that neither read nor locate are the first step of a task.
     */
    locating: number;
    /**
     * A list shows at most this many words, on random rows. null: whole lists.
     */
    words: number | null;
    /**
     * How many of the 72 list words the first drill and the last draw on; it grows evenly between them. Cards use all.
     *
     * @minItems 2
     * @maxItems 2
     */
    vocabulary: [number, number];
  };
}

/**
 * Your own agent: any program that calls OpenAI's API. It runs once for each episode, and each of its calls is a turn.
 */
export interface ProgramOptions {
  /**
   * The program and its arguments, such as `[node, agent.mjs]`. It reads a row as JSON, and its last line is a reward or an answer.
   *
   * @minItems 1
   */
  command: [string, ...string[]] | null;
  /**
   * In place of `command`: a JavaScript or Python file whose function plays an episode, then `:name` unless that is the default export, or `episode` in Python.
   */
  module: string | null;
  /**
   * The interpreter of a Python `module`. null: `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
  /**
   * The rows to train on. null: none, for evaluation alone.
   */
  train_file: string | null;
  /**
   * Rows for `grpo.val_period`. null: some training rows are set aside.
   */
  val_file: string | null;
  /**
   * The rows to test on. null: a share of `train_file` is held out.
   */
  test_file: string | null;
  /**
   * That share. A row's fields alone decide its split.
   */
  test_fraction: number;
  /**
   * The field, or dotted path, of the right answer or a list of them, in the rows that have one.
   */
  answer_field: string | null;
  /**
   * Fields for each of whose values evaluation gives a figure.
   */
  tag_fields: string[];
  /**
   * The most calls that are answered in an episode. Further ones get status 400.
   */
  max_calls: number;
  /**
   * The score of a program that fails once a call was refused for `max_calls` or for its length. Make it no more than the least that the program prints.
   */
  limit_reward: number;
  /**
   * The most episodes at once. Each has a process.
   */
  max_parallel: number;
  /**
   * Seconds for which the program may neither call nor end. Waiting for the model does not count.
   */
  timeout: number;
}

/**
 * Your own environment, written as a Python class. Each parallel instance has a process of its own.
 */
export interface PythonEnvOptions {
  /**
   * A `.py` file or an importable module, then `:Name` unless the class is called Env.
   */
  module: string | null;
  /**
   * Keyword arguments of the class.
   */
  options: {
    [k: string]: unknown;
  };
  /**
   * What every observation holds besides its instruction.
   */
  observes: ('text' | 'elements' | 'screenshot' | 'messages' | 'tools')[];
  /**
   * The types of action that its `step` takes.
   */
  actions: (
    | 'click'
    | 'answer'
    | 'reply'
    | 'tools'
    | 'tap'
    | 'double_tap'
    | 'long_press'
    | 'right_click'
    | 'hover'
    | 'swipe'
    | 'drag'
    | 'scroll'
    | 'type'
    | 'hotkey'
    | 'key_down'
    | 'key_up'
    | 'open_app'
    | 'wait'
    | 'back'
    | 'home'
    | 'enter'
    | 'recent'
    | 'noop'
  )[];
  /**
   * The interpreter. null: `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
  /**
   * The most instances at once.
   */
  max_parallel: number;
  /**
   * Seconds for a reset, with the start of its process, and for listing the tasks.
   */
  reset_timeout: number;
  /**
   * Seconds for a step or a verdict.
   */
  step_timeout: number;
}

/**
 * Answers questions with a search tool, or writes them from passages, over your own corpus.
 */
export interface SearchOptions {
  /**
   * A `solver` is tested on `questions`, and trains on what `tasks` gives. A `proposer` trains on passages of the corpus.
   */
  role: 'solver' | 'proposer';
  /**
   * A file of passages, or a folder of documents. A proposer draws from it, and without `url` it is searched.
   */
  corpus: string | null;
  /**
   * The `/retrieve` address of a Search-R1 retrieval server. null: an embedded index of the corpus.
   */
  url: string | null;
  /**
   * Seconds to wait for one reply of the server.
   */
  timeout: number;
  /**
   * Passages for each query.
   */
  top_k: number;
  /**
   * The files of test questions: JSONL, JSON, CSV, TSV or Parquet.
   */
  questions: string[];
  /**
   * Passages drawn for a proposer.
   */
  train_size: number;
  /**
   * The weights with which a proposer is asked for 1, 2, 3 and 4 hops.
   *
   * @minItems 1
   * @maxItems 4
   */
  hop_ratio: [number] | [number, number] | [number, number, number] | [number, number, number, number];
  /**
   * Each role's user message.
   */
  prompts: {
    /**
     * It must hold `{question}`.
     */
    solver: string;
    /**
     * It must hold `{passage}`, and may hold `{hops}`.
     */
    proposer: string;
  };
}

/**
 * Windows Agent Arena: one Windows machine, through its own server and OpenAdapt's evaluation server.
 */
export interface WaaOptions {
  /**
   * The server inside the machine, which listens on its port 5000.
   */
  url: string | null;
  /**
   * OpenAdapt's evaluate_server.py, which listens on port 5050 of the container. It sets tasks up and judges them.
   */
  evaluate_url: string | null;
  /**
   * Task ids, which the evaluation server looks up. Or the path of a task list, `{domain: [id, ...]}`, with each task in `examples/<domain>/<id>.json` beside it.
   */
  train_tasks: string[] | string;
  /**
   * The tasks to evaluate on, in either form.
   */
  test_tasks: string[] | string;
  /**
   * Set-up steps that run before each task's own. No snapshot is restored, and an episode that starts with its task solved is an `env_error`.
   */
  clean_up: ('close_all' | 'clear_task_files')[];
  /**
   * The most actions in an episode.
   */
  max_steps: number;
  /**
   * Seconds between an action and its screenshot.
   */
  pause: number;
  /**
   * Seconds between a task's set-up and its first screenshot.
   */
  reset_pause: number;
  /**
   * Seconds for a task's set-up, which may download files.
   */
  reset_timeout: number;
  /**
   * Seconds for an action or a screenshot.
   */
  step_timeout: number;
  /**
   * Seconds for one attempt at a verdict.
   */
  evaluate_timeout: number;
}

/**
 * Your own web app in Chromium, with tasks from a file. Each episode has a browser context of its own.
 */
export interface WebOptions {
  /**
   * The app's address. With `command`, where that server will listen.
   */
  url: string | null;
  /**
   * A folder of static files to serve on loopback, in place of `url`. Names that start with a dot are not served.
   */
  root: string | null;
  /**
   * The program and arguments that start the app's server. It finds its port in the variable `PORT`, and for `{port}` in an argument.
   *
   * @minItems 1
   */
  command: [string, ...string[]] | null;
  /**
   * The seconds that `command` may take to listen.
   */
  start_timeout: number;
  /**
   * Other origins that the pages may reach, such as the app's API or `https://cdn.example.com`. All others are refused.
   */
  origins: string[];
  /**
   * The tasks to train on: rows with `instruction` and `check`, and optionally `path`, `storage`, `max_steps` and `template`.
   */
  train_file: string | null;
  /**
   * Tasks for `grpo.val_period`. null: some training tasks are set aside.
   */
  val_file: string | null;
  /**
   * The tasks to test on. null: a share of `train_file` is held out.
   */
  test_file: string | null;
  /**
   * That share. A row's own content decides its split.
   */
  test_fraction: number;
  /**
   * A JavaScript module that exports any of `setup`, `check` and `teardown`.
   */
  module: string | null;
  /**
   * The actions allowed in a task whose row does not say.
   */
  max_steps: number;
  /**
   * Ends an episode as soon as its check passes. With false, the agent must learn to say `done`.
   */
  stop_on_success: boolean;
  /**
   * Also shows a screenshot, with a number drawn beside each element. Those numbers are then the elements' ids.
   */
  marks: boolean;
  /**
   * The window, in CSS pixels. Only what is in it is listed.
   */
  viewport: {
    /**
     * Its width.
     */
    width: number;
    /**
     * Its height.
     */
    height: number;
  };
  /**
   * A CSS selector of the parts that are neither listed nor marked, such as `footer, .advert`.
   */
  ignore: string | null;
  /**
   * The most elements that are listed or marked at once.
   */
  max_elements: number;
  /**
   * The answer to every `alert`, `confirm` and `prompt`. The agent is told what the dialog said.
   */
  dialogs: 'accept' | 'dismiss';
  /**
   * The most seconds to wait, after an action, for the page's requests and its timers of up to a second.
   */
  settle_timeout: number;
  /**
   * The most episodes open at once. Set it to 1 if they would meet in the server's data.
   */
  max_parallel: number;
}

/**
 * Workers on other machines take the work from a queue on a Redis or Valkey server.
 */
export interface BullmqOptions {
  /**
   * The server, as `redis://host:6379` or `rediss://…`. Its password may stand in it or in `REDIS_PASSWORD`, and is never written down.
   */
  url: string;
  /**
   * A folder that all machines share, or `s3://bucket/prefix`. null: `.queue-store/` in the run folder, while the run lasts.
   */
  store: string | null;
  /**
   * What goes to workers. The rest is done by the run's own process.
   */
  jobs: ('rollouts' | 'samples' | 'gradients' | 'points')[];
  /**
   * The most episodes in a rollout job. A worker plays them side by side, and a group stays whole where it fits.
   */
  episodes_per_job: number;
  /**
   * The jobs that an update's samples are cut into. Each sends back a whole gradient.
   */
  gradient_shards: number;
  /**
   * Seconds for which a run waits for a lost server, or for a worker that can do its jobs.
   */
  patience: number;
}

/**
 * Everything runs on this machine.
 */
export interface LocalExecutorOptions {}

/**
 * Watches KL, entropy and the gradient's norm. It warns when one runs away, and stops the run when the reward has fallen with it.
 */
export interface CollapseOptions {
  /**
   * The steps that are averaged.
   */
  window: number;
  /**
   * The KL per token, in nats, above which it has run away. It is measured only in a run with a KL term.
   */
  kl: number;
  /**
   * How many times above or below its level at the best reward the entropy, or above it the gradient's norm, has run away.
   */
  factor: number;
}

/**
 * Stops the run when the sampler and the trainer give the same tokens different log-probabilities.
 */
export interface LogprobGapOptions {
  /**
   * The largest mean absolute difference per token, in nats.
   */
  limit: number;
}

/**
 * Stops the run when no group has had an advantage for too long, and says which cause the episodes show.
 */
export interface NoSignalOptions {
  /**
   * The fewest steps in a row without signal.
   */
  steps: number;
  /**
   * The fewest episodes in those steps, where the tasks may simply be hard. A run that has had rare signal is given longer.
   */
  episodes: number;
}

/**
 * Stops the run once it is clear that most episodes end in a reply that was cut.
 */
export interface TruncationOptions {
  /**
   * The share of episodes that may end so.
   */
  share: number;
}

/**
 * The estimator d, the log-ratio of the policy to the reference.
 */
export interface K1Options {
  /**
   * The weight of the term in the loss.
   */
  coef: number;
  /**
   * Clamps d to ± this. NeMo RL uses 20. null: no clamp, as in verl.
   */
  input_clamp: number | null;
  /**
   * Clamps the estimate to ± this. NeMo RL uses 10. null: no clamp, as in verl.
   */
  output_clamp: number | null;
  /**
   * NeMo RL's factor on the estimate, applied before the output clamp. `unit` has the value 1 and the gradient of the log-probability; `ratio` is the ratio to the policy that sampled.
   */
  importance_weight: 'none' | 'unit' | 'ratio';
}

/**
 * The estimator d²/2, with d the log-ratio of the policy to the reference.
 */
export interface K2Options {
  /**
   * The weight of the term in the loss.
   */
  coef: number;
  /**
   * Clamps d to ± this. NeMo RL uses 20. null: no clamp, as in verl.
   */
  input_clamp: number | null;
  /**
   * Clamps the estimate to ± this. NeMo RL uses 10. null: no clamp, as in verl.
   */
  output_clamp: number | null;
  /**
   * NeMo RL's factor on the estimate, applied before the output clamp. `unit` has the value 1 and the gradient of the log-probability; `ratio` is the ratio to the policy that sampled.
   */
  importance_weight: 'none' | 'unit' | 'ratio';
}

/**
 * The estimator exp(−d) + d − 1, with d the log-ratio of the policy to the reference.
 */
export interface K3Options {
  /**
   * The weight of the term in the loss.
   */
  coef: number;
  /**
   * Clamps d to ± this. verl uses 20. null: no clamp, as in TRL.
   */
  input_clamp: number | null;
  /**
   * Clamps the estimate to ± this. verl uses 10. null: no clamp, as in TRL.
   */
  output_clamp: number | null;
  /**
   * NeMo RL's factor on the estimate, applied before the output clamp. `unit` has the value 1 and the gradient of the log-probability; `ratio` is the ratio to the policy that sampled, as with TRL's `use_bias_correction_kl`.
   */
  importance_weight: 'none' | 'unit' | 'ratio';
}

/**
 * No KL term, and no reference pass.
 */
export interface NoKlOptions {}

/**
 * Sends the metrics, and the config as parameters, to an MLflow tracking server.
 */
export interface MlflowOptions {
  /**
   * The server's address.
   */
  url: string;
  /**
   * It is created if need be. null: the recipe's name.
   */
  experiment: string | null;
  /**
   * The run's name there. null: that of the run folder.
   */
  name: string | null;
  /**
   * The environment variable whose value, if it is set, is sent as a bearer token.
   */
  token_env: string;
}

/**
 * Writes TensorBoard's event files under `logs/tensorboard` in the run folder.
 */
export interface TensorboardOptions {}

/**
 * Sends the metrics and the config to Weights & Biases, through its Python client, which also finds your login.
 */
export interface WandbOptions {
  /**
   * null: `WANDB_PROJECT`, else the recipe's name.
   */
  project: string | null;
  /**
   * The team. null: the client's default.
   */
  entity: string | null;
  /**
   * The run's name there. null: that of the run folder.
   */
  name: string | null;
  /**
   * offline only writes under `logs/wandb` in the run folder, for `wandb sync`. null: `WANDB_MODE`, else online.
   */
  mode: 'online' | 'offline' | null;
  /**
   * The interpreter that has wandb. null: `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
}

/**
 * Trains all weights.
 */
export interface NoLoraOptions {}

/**
 * Trains a low-rank adapter, y = Wx + (alpha/rank)·BAx, that PEFT can load.
 */
export interface StandardLoraOptions {
  /**
   * The inner size of each adapter.
   */
  rank: number;
  /**
   * An adapter's output is scaled by alpha/rank.
   */
  alpha: number;
  /**
   * A linear or embedding layer is adapted when its name ends in one of these.
   */
  target_modules: string[];
  /**
   * A layer is not adapted when its name ends in one of these, where `*` stands for any text. `'*vision_model*'` leaves SmolVLM's vision tower frozen.
   */
  exclude_modules: string[];
  /**
   * How A is drawn; B starts at 0. `uniform`: within ±1/√inputs, as in PEFT. `xavier`: normal with variance 2 / (inputs + rank), as in NeMo RL. `gaussian`: normal with deviation 1/rank, as PEFT's option of that name.
   */
  init: 'uniform' | 'xavier' | 'gaussian';
  /**
   * The share of an adapter's inputs that are set to 0 in the gradient's pass. Above 0, old log-probabilities take a pass of their own.
   */
  dropout: number;
  /**
   * Scales by alpha/√rank instead of alpha/rank.
   */
  rslora: boolean;
  /**
   * The folder of a PEFT LoRA adapter to go on training. Its own layers, ranks and scales count.
   */
  restore_from: string | null;
}

/**
 * Idefics3, which SmolVLM is: text and still images.
 */
export interface Idefics3Options {}

/**
 * Llama, and models of its shape such as SmolLM2.
 */
export interface LlamaOptions {}

/**
 * Qwen2 and Qwen2.5.
 */
export interface Qwen2Options {}

/**
 * Qwen2.5-VL, and models built on it such as UI-TARS-1.5, for still images.
 */
export interface Qwen25VlOptions {}

/**
 * Qwen3, without experts.
 */
export interface Qwen3Options {}

/**
 * Qwen3.5, without experts: text and still images.
 */
export interface Qwen35Options {}

/**
 * Qwen3 with a mixture of experts.
 */
export interface Qwen3MoeOptions {}

/**
 * Qwen3-VL, without experts: text and still images.
 */
export interface Qwen3VlOptions {}

/**
 * On-policy distillation: a frozen teacher scores the policy's own tokens, and the policy lowers its KL to the teacher. Clipping, the KL term and the entropy bonus apply as in `grpo`.
 */
export interface DistillOptions {
  /**
   * An earlier stage, or a model as `policy.model_name` names one. It must have the policy's tokenizer.
   */
  teacher: string;
  /**
   * A branch, tag or commit of a teacher on the hub. null: `main`.
   */
  teacher_revision: string | null;
  /**
   * The weight in a token's advantage of the teacher's log-probability less the policy's.
   */
  teacher_coef: number;
  /**
   * The weight of the `advantage` slot's value. 0: the reward is only logged.
   */
  reward_coef: number;
  /**
   * Clamps the logarithm of each token's ratio to ± this. verl uses 20. null: no clamp, as in TRL and NeMo RL.
   */
  log_ratio_clamp: number | null;
}

/**
 * The clipped policy gradient, with the KL term and the entropy bonus.
 */
export interface GrpoObjectiveOptions {
  /**
   * Clamps the logarithm of each token's ratio to ± this. verl uses 20. null: no clamp, as in TRL and NeMo RL.
   */
  log_ratio_clamp: number | null;
}

/**
 * The negative log-likelihood of the env's demonstrations.
 */
export interface SftObjectiveOptions {}

/**
 * Adam with decoupled weight decay, as in PyTorch.
 */
export interface AdamwOptions {
  /**
   * The learning rate, before the scheduler's factor.
   */
  lr: number;
  /**
   * The decay rates of the gradient's mean and of its mean square.
   *
   * @minItems 2
   * @maxItems 2
   */
  betas: [number, number];
  /**
   * Added to the root mean square before dividing by it.
   */
  eps: number;
  /**
   * Each update shrinks every trained weight by lr × this share.
   */
  weight_decay: number;
  /**
   * Weights with one dimension do not decay, as in TRL and Megatron. verl's FSDP and NeMo RL's DTensor backend decay them too.
   */
  exempt_norms_and_biases: boolean;
}

/**
 * Pays a proposer for a task that a frozen solver gets right only sometimes, and for its format.
 */
export interface DifficultyOptions {
  /**
   * The earlier stage whose policy attempts the tasks.
   */
  solver: string;
  /**
   * The solver's attempts at each task, n. With k successes the difficulty is (n − k) / (n − 1), or 0 when k is 0.
   */
  attempts: number;
  /**
   * The weight of the env's score for the format.
   */
  format_weight: number;
}

/**
 * 1 when the whole last reply equals one of the task's answers, else 0.
 */
export interface ExactMatchOptions {
  /**
   * exact: the same text, but for space around it. words: also without case, ASCII punctuation and English articles. number: the same value, where the answer is a decimal number.
   */
  compare: 'exact' | 'words' | 'number';
}

/**
 * Your own JavaScript function, called for each episode in a process of its own. Running the recipe runs its file.
 */
export interface FunctionOptions {
  /**
   * The module that exports the function.
   */
  file: string;
  /**
   * The export's name.
   */
  name: string;
  /**
   * A reward of this or more is a success, unless the function says otherwise.
   */
  success_from: number;
  /**
   * Seconds that one call may take, after which its episode is masked. Waiting for a turn does not count.
   */
  timeout: number;
  /**
   * The most calls under way at once. Lower it for a judge that limits its requests.
   */
  concurrency: number;
}

/**
 * A model behind an OpenAI-style chat API grades episodes by your rubric. It is sent their text.
 */
export interface JudgeOptions {
  /**
   * The API's base address, such as `http://127.0.0.1:8000/v1`. One without a path gets `/v1`.
   */
  url: string;
  /**
   * The judge's name at that server.
   */
  model: string;
  /**
   * The name of the environment variable that holds the API key. null: none is sent.
   */
  api_key_env: string | null;
  /**
   * What makes an episode good. The judge grades from 0 to 10.
   */
  rubric: string | null;
  /**
   * A text file that holds the rubric.
   */
  rubric_file: string | null;
  /**
   * Fields of the row, or facts of the verdict, that the judge also sees, such as a reference answer.
   */
  fields: string[];
  /**
   * `score`: the reward is an episode's grade ÷ 10. `rank`: the judge sees a training group together, and the reward is the share of the others that an episode beats.
   */
  mode: 'score' | 'rank';
  /**
   * The most requests for one ranking, each with the group in another order. null: each episode stands in each position once.
   */
  orders: number | null;
  /**
   * A grade ÷ 10 of this or more is a success.
   */
  success_from: number;
  /**
   * The judge's. null: none is sent, for a model that takes none.
   */
  temperature: number | null;
  /**
   * More fields for each request, such as `max_tokens` or `reasoning_effort`.
   */
  extra_body: {
    [k: string]: unknown;
  };
  /**
   * Keeps readable replies in the cache folder, so that no run pays twice for one request.
   */
  cache: boolean;
  /**
   * The most requests in a minute, retries included. null: no limit.
   */
  requests_per_minute: number | null;
  /**
   * The most requests under way at once.
   */
  concurrency: number;
  /**
   * Seconds without a reply to any request, after which one has failed.
   */
  timeout: number;
  /**
   * How often a request is tried when the server is busy, fails or does not answer.
   */
  attempts: number;
}

/**
 * 1 when the last reply's boxed or stated answer has the value of one of the task's answers, else 0.
 */
export interface MathOptions {}

/**
 * Every episode is worth 0: for prompts without answers, under `objective=distill`.
 */
export interface NoRewardOptions {}

/**
 * 1 when the env's grade of the last state reaches a mark, else 0, however the episode ended. An env with no grade gives 1 for the goal met without a side effect.
 */
export interface PassMarkOptions {
  /**
   * The lowest grade that is rewarded. Success still takes a grade of 1.
   */
  mark: number;
}

/**
 * 1 when what a pattern finds in the last reply equals one of the task's answers. For a task without answers, any match is enough.
 */
export interface PatternOptions {
  /**
   * A JavaScript regular expression in which `.` also matches a line break. The first group of its last match is the reply's answer.
   */
  pattern: string;
  /**
   * exact: the same text, but for space around it. words: also without case, ASCII punctuation and English articles. number: the same value, where the answer is a decimal number.
   */
  compare: 'exact' | 'words' | 'number';
  /**
   * The reward for a match with a wrong answer.
   */
  format_reward: number;
}

/**
 * Python reward functions in TRL's convention, called on each batch in one lasting process. Running the recipe runs their file.
 */
export interface PythonRewardOptions {
  /**
   * The `.py` file that defines or imports the functions.
   */
  file: string;
  /**
   * Their names, as in TRL's `reward_funcs`. Each is a term with its own curve.
   *
   * @minItems 1
   */
  functions: [string, ...string[]];
  /**
   * One for each function, as in TRL's `reward_weights`. null: 1 each.
   */
  weights: number[] | null;
  /**
   * Whether prompts and completions are lists of messages, or texts. null: texts for one reply to a row's text, else messages.
   */
  conversational: boolean | null;
  /**
   * The function that decides success. null: the first that gives a number.
   */
  success_of: string | null;
  /**
   * That function's value, before its weight, from which an episode is a success.
   */
  success_from: number;
  /**
   * The interpreter. null: `RECIPE_PYTHON`, else python3.
   */
  python: string | null;
  /**
   * Seconds for all functions on one batch.
   */
  timeout: number;
}

/**
 * The env's own grade, however the episode ended: its verdict's score, or else the sum of its turns' rewards. An episode whose goal was reached is a success.
 */
export interface ScoreRewardOptions {}

/**
 * The env's score for the last state, less a penalty when the last reply did not parse or was cut.
 */
export interface ScoreFormatOptions {
  /**
   * The penalty.
   */
  format_weight: number;
}

/**
 * MobileGym's reward: the share of checks that passed, times a factor for each fault.
 */
export interface ShapedProgressOptions {
  /**
   * The factor when the goal is met but something else changed too.
   */
  side_effect: number;
  /**
   * The factor when the goal is met but the step limit or the loop detector ended the episode.
   */
  overdue: number;
  /**
   * The factor when the agent ended the episode before the goal was met.
   */
  early_stop: number;
  /**
   * The factor when the goal is met but the agent gave up, or its last reply was cut short or did not parse.
   */
  abort: number;
}

/**
 * 1 for an episode that ends as `done` with its goal reached and no side effect, else 0.
 */
export interface SuccessRewardOptions {}

/**
 * The weighted sum of any other rewards. Each is a term with its own curve.
 */
export interface SumOptions {
  /**
   * A name of your choice for each reward, and under it the reward's own name or `{plugin, ...options}`.
   */
  terms: {
    [k: string]: unknown;
  };
  /**
   * The weight of each term, by its name. One that is left out has 1. At 0 a term is only recorded.
   */
  weights: {
    [k: string]: number;
  };
  /**
   * The term whose success is the episode's. null: the first.
   */
  success_of: string | null;
}

/**
 * Decodes in the backend, with the weights that train.
 */
export interface LocalSamplerOptions {
  /**
   * With `grpo.async_grpo` or `policy.generation.quantization`, each token's policy term is weighted by the trainer's probability over the sampler's, up to this.
   */
  importance_cap: number;
}

/**
 * Samples from a vLLM or llama.cpp server, or evaluates any model behind an OpenAI-style chat API.
 */
export interface OpenaiSamplerOptions {
  /**
   * The server's address, with or without `/v1`.
   */
  url: string;
  /**
   * Evaluates the model that the server knows by this name, through its chat API; nothing is loaded here. null: the server holds the policy's own model, and is sent token ids.
   */
  model: string | null;
  /**
   * The name of the environment variable that holds the API key. null: none is sent.
   */
  api_key_env: string | null;
  /**
   * The most requests under way at once.
   */
  concurrency: number;
  /**
   * Seconds for one request, with its wait in the server's queue.
   */
  timeout: number;
  /**
   * How often a request is tried when the server is busy, fails or does not answer.
   */
  attempts: number;
  /**
   * Where adapters are written for the server, which must find them under the same path. null: the system's temporary folder.
   */
  adapter_dir: string | null;
  /**
   * Weights the policy term by the trainer's probability over the server's: of each token, or of the whole sample.
   */
  importance_sampling: 'token' | 'sequence' | 'none';
  /**
   * The largest such weight. verl uses 2, TRL 3.
   */
  importance_cap: number;
  /**
   * A weight above the cap becomes 0, as by default in TRL, and not the cap.
   */
  importance_mask: boolean;
}

/**
 * The same learning rate at every step, after an optional linear warm-up.
 */
export interface ConstantSchedulerOptions {
  /**
   * Steps over which the rate rises to its full value.
   */
  warmup_steps: number;
  /**
   * The share of the rate at the first step, from which the warm-up rises in a line. null: step n, from 1, has n / warmup_steps.
   */
  warmup_start: number | null;
}

/**
 * A linear warm-up, then half a cosine wave down.
 */
export interface CosineSchedulerOptions {
  /**
   * Steps over which the rate rises to its full value.
   */
  warmup_steps: number;
  /**
   * The share of the rate that the decay tends to.
   */
  min_factor: number;
  /**
   * The share of the rate at the first step, from which the warm-up rises in a line. null: step n, from 1, has n / warmup_steps.
   */
  warmup_start: number | null;
  /**
   * Steps after the warm-up in which the rate falls to min_factor, where it then stays. null: the rest of the stage.
   */
  decay_steps: number | null;
}

/**
 * The env's own train and test splits.
 */
export interface EnvTasksOptions {}

/**
 * Trains on tasks that an earlier stage's policy writes, as many as the steps will draw. The test tasks are the env's.
 */
export interface StageTasksOptions {
  /**
   * The earlier stage. Its policy proposes a task from each of its own training tasks.
   */
  stage: string;
  /**
   * Proposals for each; the one that the env scores highest is kept.
   */
  samples: number;
  /**
   * Cuts that stage's training tasks into this many equal parts.
   */
  parts: number;
  /**
   * The part to use, from 1.
   */
  part: number;
}
