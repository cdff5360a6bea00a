import { once, setMaxListeners } from 'node:events';
import { pause } from '../basics/backoff.ts';
import { within } from '../basics/within.ts';
import type { Logger } from '../telemetry/logger.ts';
import { type Health, recordHealth } from './health.ts';

type Claim = { held: true } | { held: false; holder: string };

/** Held by one process at a time, for a while after each claim. */
export interface Lock {
  /** Takes the lock or renews it, unless another holds it. */
  claim(signal: AbortSignal): Promise<Claim>;
  /** Does nothing unless the lock is ours. */
  release(signal: AbortSignal): Promise<void>;
}

export interface Duties {
  health(): Health[];
  /** Resolves once what was under way has ended. */
  stop(): Promise<void>;
}

interface ElectionOptions {
  lock: Lock;
  /** How long a claim lets us lead. The lock outlasts it, which is the margin for stopping. */
  renewDeadlineMs: number;
  retryMs: number;
  log: Logger;
  /** Called for each term. The signal aborts the moment that we may no longer write. */
  start(term: AbortSignal): Duties;
}

/** Runs duties only while this process holds the lock, and stands by in between. */
export function whileLeader({ lock, renewDeadlineMs, retryMs, log, start }: ElectionOptions): Duties {
  const election = recordHealth('leader election', log, 'the Lease has not been read yet');
  const stopping = new AbortController();
  /** Leaves time for a second try when the first gets no answer. */
  const attemptMs = renewDeadlineMs / 2;
  let duties: Duties | undefined;
  let leader: string | undefined;

  /** A rival may have seen the claim as soon as it was sent, so our time counts from then. */
  async function claim(signal: AbortSignal): Promise<(Claim & { endsAt: number }) | undefined> {
    const endsAt = performance.now() + renewDeadlineMs;
    try {
      const answer = await within(attemptMs, lock.claim, signal);
      election.progressed();
      return { ...answer, endsAt };
    } catch (error) {
      if (!signal.aborted) election.failed(error);
      return undefined;
    }
  }

  async function renewUntilLost(term: AbortController, firstEndsAt: number): Promise<void> {
    const lose = (why: string) => {
      log.warn('lost the Lease', { why });
      term.abort(new Error(`this process no longer leads: ${why}`));
    };
    const loseAt = (time: number) =>
      setTimeout(lose, time - performance.now(), 'it could not be renewed in time');
    let deadline = loseAt(firstEndsAt);
    while (!term.signal.aborted) {
      await pause(retryMs, term.signal);
      const answer = await claim(term.signal);
      if (!answer) continue;
      clearTimeout(deadline);
      if (answer.held) deadline = loseAt(answer.endsAt);
      else lose(`${answer.holder} has taken it`);
    }
    clearTimeout(deadline);
  }

  async function lead(endsAt: number): Promise<void> {
    const term = new AbortController();
    setMaxListeners(0, term.signal);
    leader = undefined;
    log.info('leading');
    duties = start(term.signal);
    // Renewing goes on while the duties stop, as their last work may outlast one claim.
    const renewing = renewUntilLost(term, endsAt);
    await once(stopping.signal, 'abort', { signal: term.signal }).catch(() => undefined);
    await duties.stop();
    duties = undefined;
    term.abort();
    await renewing;
  }

  async function campaign(): Promise<void> {
    while (!stopping.signal.aborted) {
      const answer = await claim(stopping.signal);
      if (answer?.held === false && answer.holder !== leader) {
        leader = answer.holder;
        log.info('standing by', { leader });
      }
      if (answer?.held && !stopping.signal.aborted) await lead(answer.endsAt);
      else await pause(retryMs, stopping.signal);
    }
    await within(attemptMs, lock.release).catch((err: unknown) =>
      log.warn('could not release the Lease; if it is ours, the next leader waits for it to expire', { err }),
    );
  }

  const finished = campaign();
  return {
    health() {
      const part = election.read();
      if (duties) return [part, ...duties.health()];
      return [{ ...part, cause: part.cause ?? `standing by${leader ? `; the leader is ${leader}` : ''}` }];
    },
    stop() {
      stopping.abort();
      return finished;
    },
  };
}
