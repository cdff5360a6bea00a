import { pause } from '../basics/backoff.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Logger } from '../telemetry/logger.ts';

const EVERY_MS = 3_000;
const ANSWER_MS = 2_000;

/**
 * Tells when the API server answers again after it did not. A watch that died with no reset looks idle, and
 * would otherwise wait out its whole idle deadline. A silence alone changes nothing, so a server that is merely
 * slow keeps its watches. Gives the way to stop.
 */
export function followPulse(kube: KubeClient, log: Logger, onReturn: () => void): () => void {
  const stopping = new AbortController();
  const { signal } = stopping;
  const client = kube.until(signal);

  async function run(): Promise<void> {
    let answered = true;
    await pause(EVERY_MS, signal);
    while (!signal.aborted) {
      const nextTurn = pause(EVERY_MS, signal);
      const answers = await client.answers(ANSWER_MS);
      if (answers !== answered && !signal.aborted) {
        log.info(answers ? 'The API server answers again' : 'The API server does not answer');
        if (answers) onReturn();
      }
      answered = answers;
      await nextTurn;
    }
  }

  void run();
  return () => stopping.abort();
}
