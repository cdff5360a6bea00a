import { isDeepStrictEqual } from 'node:util';
import {
  type Condition,
  type Context,
  conditionsIn,
  isTrue,
  type Kind,
  type KubeObject,
  nameOf,
  withConditions,
} from 'atecontroller';
import * as z from 'zod';

const child = z.object({ name: z.string(), uid: z.string().optional() });
const statusSchema = z.object({ job: child, action: child, retry: z.string() }).partial().catch({});

/** Latest first. */
const PHASES = { Failed: 'Failed', Completed: 'Succeeded', Started: 'Running', Scheduled: 'Pending' };

export type Child = z.infer<typeof child>;
export type Status = z.infer<typeof statusSchema> & { conditions: Condition[] };

export function statusOf({ status }: KubeObject): Status {
  return { ...statusSchema.parse(status), conditions: conditionsIn(status) };
}

/** Sets conditions to True. The others stay, so they accumulate. */
export function adding(
  stored: readonly Condition[],
  facts: { type: string; reason: string; message?: string }[],
  { metadata: { generation } }: KubeObject,
  { now }: Context,
): Condition[] {
  return withConditions(
    stored,
    facts.map((fact) => ({ ...fact, holds: true })),
    { generation, now: now() },
  );
}

export function isFinished(conditions: readonly Condition[]): boolean {
  return isTrue(conditions, 'Completed') || isTrue(conditions, 'Failed');
}

/**
 * Conflicts if the object has changed since it was read, and the reconcile then runs again. So an overlapping
 * message never writes an older status over a newer one.
 */
export function writeStatus(
  { kube }: Context,
  kind: Kind,
  object: KubeObject,
  status: Status,
): Promise<KubeObject> {
  const { generation, resourceVersion } = object.metadata;
  const phase = Object.entries(PHASES).find(([type]) => isTrue(status.conditions, type))?.[1] ?? 'Unknown';
  // In a merge patch, null removes a field.
  const whole = { job: null, action: null, retry: null, ...status, phase, observedGeneration: generation };
  return kube.patch(
    kind,
    nameOf(object),
    { metadata: { resourceVersion }, status: whole },
    { subresource: 'status' },
  );
}

/** The same, unless the object already says so. */
export async function syncStatus(
  context: Context,
  kind: Kind,
  object: KubeObject,
  status: Status,
): Promise<KubeObject> {
  const isCurrent = z
    .object({ observedGeneration: z.literal(object.metadata.generation) })
    .safeParse(object.status).success;
  return isCurrent && isDeepStrictEqual(statusOf(object), status)
    ? object
    : writeStatus(context, kind, object, status);
}
