import { isRecord } from '../basics/digest.ts';
import type { KubeClient, RawRequest } from '../kube/client.ts';
import { resourceMethods } from '../kube/resources.ts';

/**
 * A client through which nothing can be stored. That holds at the level of requests, so also for a write that
 * a controller learns to make later.
 */
export function dryClient(kube: KubeClient): KubeClient {
  async function request(raw: RawRequest): Promise<unknown> {
    if (raw.method === 'GET') return kube.request(raw);
    // The API server takes a delete's options from its body, and would ignore a dry run in the query.
    if (raw.method === 'DELETE') throw new Error(`a preview does not send DELETE ${raw.path}`);
    const answer = await kube.request({ ...raw, query: { ...raw.query, dryRun: 'All' } });
    // An object that only a dry run has created has no version.
    return isRecord(answer) && isRecord(answer.metadata)
      ? { ...answer, metadata: { resourceVersion: '', ...answer.metadata } }
      : answer;
  }

  const stream = () => Promise.reject(new Error('a preview does not watch'));
  return {
    ...resourceMethods({ request, stream, versionOf: kube.versionOf, forget() {} }),
    request,
    answers: kube.answers,
    versionOf: kube.versionOf,
    until: (signal) => dryClient(kube.until(signal)),
  };
}
