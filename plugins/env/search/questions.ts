import { basename, dirname, extname, resolve } from 'node:path';
import type { Task } from 'recipe-rl';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import { readRows, textField, textsField, type BadRows } from 'recipe-rl/env';
import { solverTask } from 'recipe-rl/plugins/env/shared/search/tasks.js';

/** `nq.csv` and FlashRAG's `nq/test.jsonl` are both the set `nq`. */
function setOf(file: string): string {
  const stem = basename(file, extname(file));
  return /^(train|dev|validation|test)$/.test(stem) ? basename(dirname(resolve(file))) : stem;
}

/** Each row as a solver's task, in the set that its `data_source` or its file's name gives. */
export async function readQuestions(files: readonly string[], bad: BadRows): Promise<Task[]> {
  const tasks: Task[] = [];
  const counts = new Map<string, number>();
  // `NQ` and `nq` are one set, which keeps its first spelling.
  const spellings = new Map<string, string>();
  for (const file of files) {
    const ifEmpty = `${file} has no question\n  give it rows with question and golden_answers`;
    await readEach(readRows(file, bad.note), bad, ifEmpty, (row) => {
      const data = { question: textField(row, 'question'), answers: textsField(row, 'golden_answers', 'answers', 'answer') };
      const given = row.value.data_source == null ? setOf(file) : textField(row, 'data_source');
      const key = given.normalize('NFKC').toLowerCase().replace(/\.$/, '');
      const set = spellings.get(key) ?? given;
      spellings.set(key, set);
      counts.set(set, (counts.get(set) ?? 0) + 1);
      tasks.push(solverTask(`${set}/${counts.get(set)}`, set, data));
    });
  }
  return tasks;
}
