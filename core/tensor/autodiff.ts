// Reverse-mode differentiation. It traces the backward pass as more nodes of the same graph, from the rules in derivatives.ts.
import { rules } from './derivatives.js';
import { dependencies } from './graph.js';
import { inChunks, region, sliceOf, tracedFromNow } from './regions.js';
import { show, type Shape } from './shape.js';
import { cast, constant, zeros, type DifferentiableOp, withGradient, type Tensor } from './tensor.js';

type Gradients = Map<Tensor, Tensor>;

/** Sums a gradient over the axes along which its tensor was broadcast. */
function unbroadcast(gradient: Tensor, shape: Shape): Tensor {
  const added = gradient.shape.length - shape.length;
  const axes = [...gradient.shape.keys()].filter((axis) => gradient.shape[axis] !== (shape[axis - added] ?? 1));
  return gradient.sum(axes, { keep: true }).reshape(shape);
}

/** The gradients of a region's inputs, as a second region that runs the body again. `given` has those of its `Result` nodes. */
function throughRegion(node: Tensor, given: Gradients, varies: ReadonlySet<Tensor>): (Tensor | undefined)[] {
  const { captured, slices, sums, results } = node.attributes.region!;
  if (sums.length > 0) throw new Error('the gradient of a loop has no gradient');
  const isNew = tracedFromNow();
  const leaves = [...slices, ...captured];
  const stacks = new Map(slices.map((slice, at) => [slice, node.inputs[at]!]));
  const seeds = [...given].map(([result, gradient]) => {
    const seed = slices.length > 0 ? sliceOf(gradient) : gradient;
    if (slices.length > 0) stacks.set(seed, gradient);
    return [results[result.attributes.index!]!, seed] as const;
  });

  const outside = new Set(captured);
  const body = new Set(dependencies(results, (tensor) => outside.has(tensor)));
  const variables = leaves.filter((_, at) => varies.has(node.inputs[at]!));
  const found = backpropagate(seeds, variables, (tensor) => outside.has(tensor));
  const reached = variables.filter((variable) => found.has(variable));
  const summed = slices.length > 0 ? reached.filter((variable) => outside.has(variable)) : [];
  const others = reached.filter((variable) => !summed.includes(variable));
  const sumsBack = summed.map((variable) => found.get(variable)!.toFloat());
  // A product in bfloat16 gives its weight's gradient in bfloat16, so nothing is gained by handing it on at twice the size.
  const isSmall = ({ op, dtype }: Tensor): boolean => op === 'Input' && dtype === 'bfloat16';
  const resultsBack = others.map((variable) => (isSmall(variable) ? cast(found.get(variable)!, 'bfloat16') : found.get(variable)!));
  const isInside = (tensor: Tensor): boolean => isNew(tensor) || (body.has(tensor) && !outside.has(tensor));
  const outputs = region({ sums: sumsBack, results: resultsBack }, isInside, stacks);
  return leaves.map((leaf) => outputs[[...summed, ...others].indexOf(leaf)]);
}

/** From the gradients of some tensors, those of all that lie between them and `variables`. It does not look behind a leaf. */
function backpropagate(
  seeds: readonly (readonly [Tensor, Tensor])[],
  variables: readonly Tensor[],
  isLeaf: (tensor: Tensor) => boolean = () => false,
): Gradients {
  const order = dependencies(seeds.map(([root]) => root), isLeaf).filter((node) => !isLeaf(node));
  const varies = new Set(variables);
  for (const node of order) {
    const passes = node.op in rules || node.op === 'Region' || node.op === 'Result';
    if (passes && node.inputs.some((source) => varies.has(source))) varies.add(node);
  }

  const found: Gradients = new Map();
  const add = (tensor: Tensor, part: Tensor | undefined): void => {
    if (!part || !varies.has(tensor)) return;
    const summed = unbroadcast(part, tensor.shape);
    found.set(tensor, found.get(tensor)?.toFloat().add(summed.toFloat()) ?? summed);
  };
  for (const seed of seeds) add(...seed);

  const ofResults = new Map<Tensor, Gradients>();
  for (const node of order.reverse()) {
    const [gradient, first] = [found.get(node), node.inputs[0]!];
    let parts: readonly (Tensor | undefined)[] = [];
    if (ofResults.has(node)) parts = throughRegion(node, ofResults.get(node)!, varies);
    else if (gradient && node.op === 'Result') ofResults.set(first, (ofResults.get(first) ?? new Map()).set(node, gradient));
    else if (gradient && node.op in rules) parts = rules[node.op as DifferentiableOp](gradient, node, first, node.inputs[1]!);
    node.inputs.forEach((source, at) => add(source, parts[at]));
  }
  return found;
}

/** The gradient of each of `variables`, given that of `y`. */
export function pullBack(y: Tensor, gradient: Tensor, variables: readonly Tensor[]): Tensor[] {
  const found = backpropagate([[y, gradient]], variables);
  return variables.map((variable) => found.get(variable) ?? zeros(variable.shape));
}

/**
 * As `inChunks`, for a `body` that gives numbers for each row and in which only `x` takes a gradient. Each number's gradient is no larger
 * than its row, so it is taken at once, and nothing is computed twice.
 */
export function scoredInChunks(size: number, x: Tensor, rest: readonly Tensor[], body: (...chunks: Tensor[]) => Tensor[]): Tensor[] {
  const results = inChunks(size, [x.detach(), ...rest], (rows, ...others) => {
    const scores = body(rows, ...others);
    return [...scores, ...scores.flatMap((score) => pullBack(score, constant(1).expand(score.shape), [rows]))];
  });
  const slopes = results.splice(results.length / 2);
  return results.map((score, at) => withGradient(score, [x], (g) => [slopes[at]!.mul(g.reshape([-1, 1]))]));
}

/** ∂loss/∂x for each x, traced in reverse mode. An x that the loss does not depend on gets zeros. */
export function gradients(loss: Tensor, variables: readonly Tensor[]): Tensor[] {
  if (loss.shape.length > 0) throw new Error(`a loss must be a scalar, not ${show(loss.shape)}`);
  return pullBack(loss, constant(1), variables);
}
