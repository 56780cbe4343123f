import t from 'tap';
import { checkRecipe } from '#core/recipe/check/index.js';
import { graphMermaid, graphText, stageViews } from '#core/recipe/inspect/graph.js';
import { HEAD, inspectedProject, toyPlugin } from '../../../support/inspected-project.js';

const { open, local } = inspectedProject(t, { 'r.yaml': `${HEAD}stages: {warm: {objective: sft}, end: {advantage: shuffled}}\n` }, [
  toyPlugin('reward', 'a"<b>', { needs: ['backend'] }),
  toyPlugin('kl', 'circular', { needs: ['objective'] }),
]);

async function views(...overrides) {
  const { recipe } = await open('r.yaml', ...overrides);
  return stageViews(recipe, await checkRecipe(recipe));
}

t.test('text lists each stage, with each plugin after those it needs', async (t) => {
  const [warm, end] = local(graphText(await views(`reward='a"<b>'`))).split('\n\n');
  t.match(warm, /^stage warm, from bundled:tiny-llama\n[^]*\n {2}kl {2}none {2}no effect: objective sft/);
  t.match(end, /^stage end, from stage warm\n[^]*backend {2}onnx\n {2}reward {2}a"<b> {2}needs backend\n {2}model {2}auto: llama\n/);
  t.match(end, /advantage {2}shuffled\(grpo\)\n[^]*objective {2}grpo {2}needs clipping, kl, sampler\n/);
});

t.test('a cycle can be seen', async (t) => {
  t.match(
    local(graphText(await views('kl=circular'))),
    /objective {2}grpo {2}needs clipping, kl, sampler\n {2}kl {2}circular {2}needs objective/,
  );
});

t.test('Mermaid has an arrow for each need, and keeps names as text', async (t) => {
  const chart = graphMermaid(await views(`reward='a"<b>'`));
  const lines = chart.split('\n').map((line) => line.trim());
  const wanted = ['stage1_kl --> stage1_objective', 'stage0_advantage -.-> stage0_loop', 'stage0 ==> stage1'];
  for (const line of [...wanted, 'stage0_reward["reward: a#34;#60;b#62;"]']) t.ok(lines.includes(line), line);
  t.notMatch(chart, /stage0_kl -/);
});
