// The almanac's questions and passages as tasks, and the demonstration of each.
import { Random, type Action, type Task } from 'recipe-rl';
import { searchCall } from 'recipe-rl/plugins/env/shared/search/session.js';
import { drawHops, proposerTask, solverTask } from 'recipe-rl/plugins/env/shared/search/tasks.js';
import type { AlmanacOptions } from 'recipe-rl/schemas';
import { questionOf, RELATIONS, type Chain, type World } from './world.js';

/** What a task's data holds beside its question or passage. A proposed question has neither, and is about `HOME`. */
export type Origin = { readonly world?: string; readonly chain?: Chain };

/** The world of proposers and their questions. */
export const HOME = 'home';
/** Too many to learn by heart, so demonstrations teach reading. */
const DEMONSTRATION_WORLDS = 512;
const TEST_WORLDS = 32;

type Worlds = (key: string) => World;

/** With `asked`, it is a proposer's task that asks for so many hops. The demonstration has `hops`. */
function draw(worlds: Worlds, id: string, world: string, hops: number, random: Random, asked?: number): Task {
  const facts = worlds(world);
  const chain = facts.drawChain(hops, random);
  const question = { question: questionOf(chain), answers: facts.follow(chain).slice(-1) };
  const task = asked ? proposerTask(id, facts.passage(chain.start), asked) : solverTask(id, `${hops}-hop`, question);
  return { ...task, data: { ...(task.data as object), world, chain } };
}

export function trainingTasks(worlds: Worlds, options: AlmanacOptions, seed: number): Task[] {
  const { role, train_size, hop_ratio, solver_hop_ratio, demonstrated_hop_ratio } = options;
  return Array.from({ length: train_size }, (_, index) => {
    const random = new Random('almanac', seed, role, index);
    const proposes = role === 'both' ? index % 2 === 0 : role === 'proposer';
    const world = role === 'both' ? `lesson-${random.int(DEMONSTRATION_WORLDS)}` : HOME;
    const asked = drawHops(proposes ? hop_ratio : solver_hop_ratio, random);
    const hops = proposes && demonstrated_hop_ratio ? drawHops(demonstrated_hop_ratio, random) : asked;
    return draw(worlds, `${role}/${index}`, world, hops, random, proposes ? asked : undefined);
  });
}

/** Distinct questions, as many of each hop count, about worlds that no training sees. */
export function testTasks(worlds: Worlds, { test_size, test_seed }: AlmanacOptions): Task[] {
  const random = new Random('almanac', 'test', test_seed);
  const tasks = new Map<string, Task>();
  while (tasks.size < test_size) {
    const world = `test-${test_seed}-${random.int(TEST_WORLDS)}`;
    const task = draw(worlds, '', world, 1 + (tasks.size % RELATIONS.length), random);
    const { start, relations } = (task.data as Origin).chain!;
    const id = [world, start, ...relations].join('/');
    if (!tasks.has(id)) tasks.set(id, { ...task, id });
  }
  return [...tasks.values()];
}

/** A solver's actions along the chain, or a proposer's, who is given the first passage and ends with the question. */
export function demonstration(world: World, chain: Chain, proposes: boolean): Action[] {
  const [start, ...names] = world.follow(chain);
  const question = proposes ? `<question>${questionOf(chain)}</question>` : '';
  const hops = chain.relations.map((relation, index): Action => {
    const thought = `<think>${relation}</think>`;
    if (index < names.length - 1) return { type: 'tools', text: thought, calls: [searchCall(names[index]!)] };
    return { type: 'done', text: `${thought}<answer>${names[index]}</answer>${question}` };
  });
  return proposes ? hops : [{ type: 'tools', calls: [searchCall(start!)] }, ...hops];
}
