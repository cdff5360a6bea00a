import { pause } from '../../shared/basics/backoff.ts';
import type { Stoppable } from './teardown.ts';

/** Runs `pass` again and again, a pause apart, until stopped. A failed pass is reported and ends nothing. */
export function startLoop(
  pass: (signal: AbortSignal) => Promise<unknown>,
  { pauseMs, onError }: { pauseMs: number; onError: (error: unknown) => void },
): Stoppable {
  const stopping = new AbortController();
  const { signal } = stopping;
  const finished = (async () => {
    while (!signal.aborted) {
      await pass(signal).catch((error) => signal.aborted || onError(error));
      await pause(pauseMs, signal);
    }
  })();
  return {
    stop() {
      stopping.abort();
      return finished;
    },
  };
}
