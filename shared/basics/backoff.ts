import { setTimeout as timer } from 'node:timers/promises';

export interface Backoff {
  firstMs: number;
  capMs: number;
}

/** The delay after the given failed attempt, counted from 1: doubling up to the cap, less up to a quarter. */
export function backoffMs(attempt: number, { firstMs, capMs }: Backoff): number {
  return Math.min(capMs, firstMs * 2 ** Math.max(0, attempt - 1)) * (1 - Math.random() / 4);
}

/** Waits, and returns early rather than throwing when the signal aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await timer(ms, undefined, { signal }).catch(() => undefined);
}
