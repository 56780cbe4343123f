import { ServiceError, type Service } from 'recipe-rl/env';
import type { Retriever } from 'recipe-rl/plugins/env/shared/search/tasks.js';
import { passageOfContents } from './corpus.js';

type Hit = { readonly document?: { readonly contents?: unknown } } | null;

function isHits(hits: unknown): hits is Hit[] {
  return Array.isArray(hits) && hits.every((hit: Hit) => typeof hit?.document?.contents === 'string');
}

/** A client of Search-R1's `retrieval_server.py`. The service's address is that of `/retrieve`. */
export function retrievalServer(service: Service, topK: number): Retriever {
  return {
    async search(queries) {
      // Without `return_scores` that server unpacks its own result wrongly.
      const reply = await service.post('', { queries, topk: topK, return_scores: true });
      const lists = (reply as { result?: unknown } | null)?.result;
      if (!Array.isArray(lists) || lists.length !== queries.length || !lists.every(isHits)) {
        const expected = '{"result": [[{"document": {"contents": …}}]]}, with a list for each query';
        throw new ServiceError(`${service.address} did not answer as a retrieval server does\n  it must give ${expected}`);
      }
      return lists.map((hits) => hits.map((hit) => passageOfContents(hit!.document!.contents as string)));
    },
  };
}
