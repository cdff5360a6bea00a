import { messageOf } from '../basics/describe.ts';
import { Failure, remedyFor } from './failure.ts';
import type { Message } from './message.ts';

/** How one message ended. */
export type Outcome =
  /** Converged, or nothing to do. Acknowledged. */
  | { type: 'done' }
  /** Needs a person. Acknowledged, so that their fix waits behind no backoff. */
  | { type: 'blocked'; reason: string; note: string }
  /** A passing fault. Left on the queue. */
  | { type: 'retry'; reason: string; note: string };

export const DONE: Outcome = { type: 'done' };

export function outcomeOfError(error: unknown): Exclude<Outcome, { type: 'done' }> {
  return {
    type: remedyFor(error) === 'blocked' ? 'blocked' : 'retry',
    reason: error instanceof Failure ? error.reason : 'Error',
    note: messageOf(error),
  };
}

export interface Result {
  outcome: Outcome;
  /** For the same controller's queue. Send them whatever the outcome, and before acknowledging. */
  followUps: Message[];
}

/** A message's time, where no invocation or caller sets its deadline. */
export const MESSAGE_MS = 30_000;

/** Runs one message before `deadline` (milliseconds since the epoch). Never rejects. */
export type Dispatch = (message: Message, deadline: number) => Promise<Result>;
