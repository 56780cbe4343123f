// Question answering with a search tool over the user's corpus, as in Search-R1, and Dr. Zero's proposer of such questions.
import { definePlugin, InputError, Random, type Task } from 'recipe-rl';
import { asInputError, BadRows, checkExists, Service } from 'recipe-rl/env';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import { embeddedIndex } from 'recipe-rl/plugins/env/shared/search/bm25.js';
import { SearchSession } from 'recipe-rl/plugins/env/shared/search/session.js';
import {
  checkRatio, drawHops, isProposerData, proposerTask, type Passage, type Question, type Retriever,
} from 'recipe-rl/plugins/env/shared/search/tasks.js';
import { questionAlias } from 'recipe-rl/plugins/shared/data/chat.js';
import type { RecipeConfig, SearchOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/search.schema.json' with { type: 'json' };
import { passagesOf, samplePassages } from './corpus.js';
import { readQuestions } from './questions.js';
import { retrievalServer } from './retrieval-server.js';

/** The embedded index holds them all in memory, and takes about 2 kB for each. */
const MAX_INDEXED = 500_000;
const SERVER_ATTEMPTS = 3;
/** Search-R1's server answers one request at a time, so the last of a larger rollout batch would run out of time. */
const MAX_REQUESTS = 64;

function checkPaths({ corpus, questions, url, role }: SearchOptions, { grpo }: RecipeConfig): void {
  if (corpus === null && (url === null || role === 'proposer')) {
    const need = role === 'proposer' ? 'a proposer draws its passages from it' : 'without env.url it is what is searched';
    throw new InputError(`env.corpus is not set, and ${need}\n  set it to a file of passages, or a folder of documents`);
  }
  if (questions.length === 0 && (grpo.val_at_start || grpo.val_at_end || grpo.val_period > 0)) {
    throw new InputError('env.questions is empty, so there is nothing to evaluate on\n  list the files of test questions');
  }
  checkExists('env.corpus', corpus);
  for (const file of questions) checkExists('env.questions', file);
}

async function indexOf(corpus: string, topK: number, bad: BadRows): Promise<Retriever> {
  const passages: Passage[] = [];
  for await (const passage of passagesOf(corpus, bad)) {
    if (passages.push(passage) <= MAX_INDEXED) continue;
    throw new InputError(`env.corpus has over ${MAX_INDEXED} passages, too many for the embedded index\n  serve it, and set env.url`);
  }
  return embeddedIndex(passages, topK);
}

async function proposerTasks({ corpus, train_size, hop_ratio }: SearchOptions, seed: number, bad: BadRows): Promise<Task[]> {
  const random = new Random(seed, 'passages');
  const sample = await samplePassages(corpus!, train_size, random, bad);
  // A small corpus is gone through again, with new hop counts.
  return Array.from({ length: train_size }, (_, place) => {
    const [index, passage] = sample[place % sample.length]!;
    const hops = drawHops(hop_ratio, random);
    return proposerTask(`passage-${index + 1}/${hops}`, passage, hops);
  });
}

export default definePlugin({
  slot: 'env',
  name: 'search',
  schema,
  check(options: SearchOptions, context) {
    checkNoDemonstrations(options, context);
    checkRatio(options.hop_ratio, 'hop_ratio', context);
  },
  create(options: SearchOptions, { config }) {
    checkPaths(options, config);
    const { role, url, corpus, top_k, timeout, questions, prompts } = options;
    const service = url === null ? undefined : new Service({ key: 'env.url', url, timeout, attempts: SERVER_ATTEMPTS });
    let retriever: Retriever;
    // The index and the tasks share one list, so that the corpus's bad rows are listed with the questions'.
    const bad = new BadRows();
    return {
      observes: ['text', 'tools'] as const,
      actions: ['tools'] as const,
      maxParallel: url === null ? Infinity : MAX_REQUESTS,
      waits: url === null ? false : undefined,

      async start() {
        retriever = service ? retrievalServer(service, top_k) : await indexOf(corpus!, top_k, bad);
        // A wrong address should not wait for the model to load.
        if (service) await retriever.search(['Is the server up?']).catch(asInputError);
      },

      async tasks() {
        if (role === 'proposer') return bad.checked({ train: await proposerTasks(options, config.seed, bad), test: [] });
        return bad.checked({ train: [], test: await readQuestions(questions, bad) });
      },

      aliases: ({ data }: Task) => (isProposerData(data) ? [] : [questionAlias((data as Question).question)]),
      firstObservation: (task: Task) => new SearchSession(task, retriever, prompts).first,
      reset: async (task: Task) => new SearchSession(task, retriever, prompts),
      dispose: async () => service?.close(),
    };
  },
});
