// What `recipe init --web` writes: a small app, its tasks, and a recipe that trains on them.

export const WEB_RECIPE = `recipe: 1
env:
  plugin: web
  root: app # for your own app, url: http://localhost:3000 or command: [npm, start]
  train_file: tasks.jsonl
  test_fraction: 0.3
  max_steps: 2
agent: {plugin: browser, actions: [click, submit]} # leave actions out to offer them all
reward: success

policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct # 270 MB, downloaded once
  max_total_sequence_length: 384
  generation: {max_new_tokens: 24, temperature: 0.8, val_temperature: 0}
lora: {plugin: standard, rank: 16, alpha: 32}
grpo: {max_num_steps: 20, num_prompts_per_step: 4, num_generations_per_prompt: 8}
kl: none
optimizer: {plugin: adamw, lr: 3.0e-4}
`;

export const WEB_APP = `<!doctype html>
<meta charset="utf-8">
<title>Guest list</title>
<style>body { font: 18px sans-serif; margin: 2em } label { display: block; margin: 0.5em 0 }</style>
<form><input name="guest" placeholder="Invite a guest" required></form>
<div id="list"></div>
<script>
  const guests = JSON.parse(localStorage.guests ?? '[]');
  const arrived = new Set();

  function show(name) {
    const box = Object.assign(document.createElement('input'), { type: 'checkbox' });
    box.onchange = () => (box.checked ? arrived.add(name) : arrived.delete(name));
    document.querySelector('#list').appendChild(document.createElement('label')).append(box, name);
  }

  document.forms[0].onsubmit = (event) => {
    event.preventDefault();
    const name = event.target.guest.value.trim();
    guests.push(name);
    localStorage.guests = JSON.stringify(guests);
    show(name);
    event.target.reset();
  };
  guests.forEach(show);
</script>
`;

const NAMES = 'Ada Ben Cleo Dev Emma Femi Gus Hana Ivan June Kofi Lena Max Nora Omar Pia Ravi Sara Tom Uma Vera Will Yuki Zoe'.split(' ');

/** Every other invitation starts from an empty list, where an untrained model succeeds often enough to have something to learn from. */
export function webTasks(): string {
  const rows = NAMES.flatMap((name, index) => {
    const guests = NAMES.slice(index - (index % 3)).slice(0, 3);
    const [newcomer, earlier] = [NAMES[(index + 7) % NAMES.length]!, index % 2 === 0 ? [] : guests];
    const check = `guests.join() === '${[...earlier, newcomer]}'`;
    return [
      { template: 'invite', instruction: `Invite "${newcomer}".`, check, storage: { guests: earlier } },
      { template: 'tick', instruction: `Tick off "${name}".`, check: `[...arrived].join() === '${name}'`, storage: { guests } },
    ];
  });
  return rows.map((row) => `${JSON.stringify(row)}\n`).join('');
}
