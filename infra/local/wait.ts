import { pause } from '../../shared/basics/backoff.ts';
import { messageOf } from '../../shared/basics/describe.ts';

/** Polls until the check stops throwing, and returns what it gave. An aborted signal ends the wait early. */
export async function waitUntil<T>(
  what: string,
  check: () => T | Promise<T>,
  { timeoutMs = 60_000, signal }: { timeoutMs?: number; signal?: AbortSignal } = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (signal?.aborted) throw new Error(`Gave up waiting for ${what}: ${messageOf(signal.reason)}`);
      if (Date.now() > deadline) {
        throw new Error(`Waited ${timeoutMs / 1000} s for ${what}: ${messageOf(error)}`, { cause: error });
      }
      await pause(50, signal);
    }
  }
}
