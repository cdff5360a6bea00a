import type { KubeObject } from '../kube/object.ts';
import type { Context } from './controller.ts';
import { Failure } from './failure.ts';
import type { Notice } from './notice.ts';
import type { Outcome } from './outcome.ts';

/** Something that only a person can mend. */
export type Problem = Pick<Notice, 'reason' | 'note' | 'related' | 'action'>;

/** Ends a reconcile as blocked, and tells the object's owner why. */
export function blocked(context: Context, regarding: KubeObject, problem: Problem): Outcome {
  context.notify({ type: 'Warning', regarding, ...problem });
  return { type: 'blocked', reason: problem.reason, note: problem.note };
}

/** The message of a failure that needs a person. Any other error is thrown on, to be retried. */
export function refusalIn(error: unknown): string {
  if (error instanceof Failure && error.remedy === 'blocked') return error.message;
  throw error;
}
