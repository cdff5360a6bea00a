import { pause } from '../basics/backoff.ts';
import type { Clock } from '../basics/expiring.ts';

export interface RateLimit {
  qps: number;
  burst: number;
}

/** A token bucket. Callers get their turns in order of arrival; one that gives up returns its token. */
export function rateLimiter({ qps, burst }: RateLimit, now: Clock): (signal?: AbortSignal) => Promise<void> {
  let tokens = burst;
  let countedAt = now();
  return async (signal) => {
    const time = now();
    tokens = Math.min(burst, tokens + ((time - countedAt) / 1000) * qps) - 1;
    countedAt = time;
    if (tokens >= 0) return;
    await pause((-tokens / qps) * 1000, signal);
    if (signal?.aborted) tokens += 1;
  };
}
