// The two tensor formulas that a policy is trained with: the loss of a token, and the update of a weight. Each is called once, with
// symbolic tensors, and traced into a graph; autodiff supplies the loss's gradient.
import type { Tensor } from '../../tensor/index.js';

/** One value per reply token of a micro-batch; all have the same shape. */
export interface TokenTensors {
  /** Under the weights that are being updated. The gradient flows through it and through `entropy`. */
  readonly logprobs: Tensor;
  /** Under the weights that sampled. */
  readonly oldLogprobs: Tensor;
  /** The sampler's, before top-k and top-p. Where it reported none, `oldLogprobs`. */
  readonly samplerLogprobs: Tensor;
  /** Under the weights that the stage began with. All 0 unless the objective `usesReference`. */
  readonly refLogprobs: Tensor;
  /** Under the objective's `teacher`, at the same temperature. All 0 without one. */
  readonly teacherLogprobs: Tensor;
  /** That of the token, its turn or its episode, whichever the `advantage` slot gave. It is 1 where the objective uses none. */
  readonly advantage: Tensor;
  /** Of the whole distribution that the token was drawn from. */
  readonly entropy: Tensor;
  /** For each token, the sum or mean of `x` over its sample's tokens. Using either keeps a sample's turns in one micro-batch. */
  readonly sampleSum: (x: Tensor) => Tensor;
  readonly sampleMean: (x: Tensor) => Tensor;
}

/** An earlier stage, or a model as `policy.model_name` names one. */
export interface TeacherName {
  readonly name: string;
  /** Of a model on the hub. */
  readonly revision?: string;
}

/** The `objective` slot: what is minimised. `loss.aggregation` then weights and sums the tokens. */
export interface Objective {
  /** The policy's own episodes, or those of the env's expert. */
  readonly learnsFrom: 'rollouts' | 'demonstrations';
  /** Whether `loss` reads `refLogprobs`, which cost a forward pass. */
  readonly usesReference: boolean;
  /** The frozen model that gives `teacherLogprobs`. The stage loads it beside the policy. */
  readonly teacher?: TeacherName;
  /** False when `loss` learns nothing from the reward, so that no advantage is estimated. Default: true, for rollouts. */
  readonly usesAdvantage?: boolean;
  /** False when a sample with no advantage has no gradient, and so need not be computed. */
  readonly learnsAtZeroAdvantage: boolean;
  /** The loss of each token, to be minimised, and what to log about each. */
  loss(tokens: TokenTensors): { readonly loss: Tensor; readonly metrics: Readonly<Record<string, Tensor>> };
}

export function usesAdvantage(objective: Objective): boolean {
  return objective.learnsFrom === 'rollouts' && objective.usesAdvantage !== false;
}

/** The `optimizer` slot. It sees a gradient that is already summed and clipped. */
export interface Optimizer {
  /** The learning rate, before the scheduler's factor. */
  readonly lr: number;
  /** The names of the tensors kept per weight; they start at zero. */
  readonly state: readonly string[];
  /** One weight's update, on its values as a flat list. `lr`, `step` (from 1) and the count of its `dimensions` are scalars. */
  update(inputs: {
    readonly weight: Tensor;
    readonly gradient: Tensor;
    readonly state: Readonly<Record<string, Tensor>>;
    readonly lr: Tensor;
    readonly step: Tensor;
    readonly dimensions: Tensor;
  }): { readonly weight: Tensor; readonly state: Readonly<Record<string, Tensor>> };
}
