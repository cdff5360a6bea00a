import type { KubeObject } from '../../kube/object.ts';
import { blocked, refusalIn } from '../../runtime/blocked.ts';
import type { Context } from '../../runtime/controller.ts';
import type { Outcome } from '../../runtime/outcome.ts';

/** For a refused write that has no reason of its own, and would otherwise show only in the log. */
export function writeRefused(context: Context, regarding: KubeObject, what: string, error: unknown): Outcome {
  const note = `The API server refused ${what}: ${refusalIn(error)}`;
  return blocked(context, regarding, { reason: 'WriteRefused', note });
}
