// The guide to web apps, followed in an empty folder. The bundled tiny model stands in for the published one.
import t from 'tap';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { blocksOf, follow, newUser } from '../support/manual.js';

const PAGE = 'docs/guides/web-app.md';
const TINY = 'policy.model_name=bundled:tiny-llama policy.max_total_sequence_length=1024 policy.generation.max_new_tokens=2';
const SHORT = 'grpo.max_num_steps=1 grpo.num_prompts_per_step=1 grpo.num_generations_per_prompt=2';
const UNTESTED = 'grpo.val_at_start=false grpo.val_at_end=false';
const skip = process.platform === 'win32' && 'the page is written for a POSIX shell';

t.setTimeout(600_000);
await t.test('the guide to web apps', { skip, timeout: 600_000 }, async (t) => {
  const user = newUser(t);
  follow(t, user, PAGE, (command) => {
    if (command.startsWith('recipe run')) return `${command} ${TINY} ${SHORT} ${UNTESTED} run.dir=runs/train`;
    return command.startsWith('recipe eval') ? `${command} ${TINY} run.dir=runs/eval` : command;
  });
  t.equal(readJson(user.cwd, 'runs/train/summary.json').status, 'completed');
  const episodes = readJsonLines(user.cwd, 'runs/eval/episodes/eval-train-before.jsonl');
  t.strictSame(episodes.map(({ verdict }) => verdict.goal), [false, false]);
  t.match(episodes[1].turns[0].prompt, blocksOf(PAGE).at(-1).text.trim(), 'the prompt is the one that the page shows');
});
