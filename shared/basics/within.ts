import { setMaxListeners } from 'node:events';

/**
 * Runs work that must end within `ms`, and before `parent` aborts. Rejects then even if the work ignores
 * its signal. Unlike `AbortSignal.any`, it leaves nothing attached to a long-lived parent.
 */
export async function within<T>(
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  parent?: AbortSignal,
): Promise<T> {
  parent?.throwIfAborted();
  const limit = new AbortController();
  setMaxListeners(0, limit.signal);
  const expired = new Promise<never>((_resolve, reject) => {
    limit.signal.addEventListener('abort', () => reject(limit.signal.reason));
  });
  const follow = () => limit.abort(parent?.reason);
  const timer = setTimeout(() => limit.abort(new Error(`no answer within ${Math.round(ms)} ms`)), ms);
  parent?.addEventListener('abort', follow);
  try {
    return await Promise.race([work(limit.signal), expired]);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  }
}

/** Stops waiting when the signal aborts; the work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
