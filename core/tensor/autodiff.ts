import { rules } from './derivatives.js';
import { dependencies } from './graph.js';
import { show, type Shape } from './shape.js';
import { constant, zeros, type DifferentiableOp, type Tensor } from './tensor.js';

/** Sums a gradient over the axes along which its tensor was broadcast. */
function unbroadcast(gradient: Tensor, shape: Shape): Tensor {
  const added = gradient.shape.length - shape.length;
  const axes = [...gradient.shape.keys()].filter((axis) => gradient.shape[axis] !== (shape[axis - added] ?? 1));
  return gradient.sum(axes, { keep: true }).reshape(shape);
}

/** ∂loss/∂x for each x, traced in reverse mode. An x that the loss does not depend on gets zeros. */
export function gradients(loss: Tensor, variables: readonly Tensor[]): Tensor[] {
  if (loss.shape.length > 0) throw new Error(`a loss must be a scalar, not ${show(loss.shape)}`);
  const order = dependencies([loss]);
  const varies = new Set(variables);
  for (const node of order) {
    if (node.op in rules && node.inputs.some((source) => varies.has(source))) varies.add(node);
  }

  const found = new Map<Tensor, Tensor>([[loss, constant(1)]]);
  for (const node of order.reverse()) {
    const gradient = found.get(node);
    if (!gradient || !(node.op in rules)) continue;
    const parts = rules[node.op as DifferentiableOp](gradient, node, node.inputs[0]!, node.inputs[1]!);
    node.inputs.forEach((source, at) => {
      const part = parts[at];
      if (!part || !varies.has(source)) return;
      const summed = unbroadcast(part, source.shape);
      found.set(source, found.get(source)?.add(summed) ?? summed);
    });
  }
  return variables.map((variable) => found.get(variable) ?? zeros(variable.shape));
}
