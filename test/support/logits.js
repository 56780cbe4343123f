import { imagesOf, layOut, traceBatch } from '#core/model/policy/batch-layout.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { PrefixTree } from '#core/model/policy/prefix-tree.js';
import { Program } from '#core/model/policy/program.js';

/** A policy gives only log-probabilities, so this runs the architecture on the weights that the policy put in the backend. */
export async function logitsOf({ architecture, backend, lora }, sequences, layout = undefined) {
  const tree = new PrefixTree(architecture.vision);
  const outputs = sequences.flatMap(({ prompt, reply }) => {
    const path = [tree.add(prompt)];
    for (const token of reply.slice(0, -1)) path.push(path.at(-1).child(token));
    return path;
  });
  const trace = () => ({ logits: architecture.logits(new Parameters(lora.adapter, layout), traceBatch(architecture)) });
  const images = imagesOf(tree.nodes());
  const feeds = { ...layOut(architecture, tree.nodes(), outputs, images), ...architecture.vision?.feeds(images) };
  const { logits } = await new Program(backend, trace).run({ feeds, fetch: ['logits'] });
  return logits.data;
}
