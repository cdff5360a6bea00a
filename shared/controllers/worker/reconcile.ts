import type { WorkerRecord, WorkerRegistry } from '../../ateapi/registry.ts';
import { POD } from '../../kube/kinds.ts';
import { type KubeObject, nameOf } from '../../kube/object.ts';
import { isInScope } from '../../kube/scope.ts';
import { blocked, refusalIn } from '../../runtime/blocked.ts';
import type { Context } from '../../runtime/controller.ts';
import type { Key } from '../../runtime/message.ts';
import { DONE, type Outcome } from '../../runtime/outcome.ts';
import { observePod } from '../../substrate/observed-pod.ts';
import type { Profile } from '../../substrate/profile.ts';
import type { WorkerStep } from '../../substrate/worker-rules.ts';
import { DRIFT_REPAIRED } from '../child/repair.ts';
import type { Workers } from './ateapi.ts';
import { isOurs, isWorkerPod, planFor, traitsOf } from './decide.ts';
import { isOrphaned } from './orphan.ts';

const IF_IT_RECURS = 'If this recurs, check that the relay is running.';

export async function reconcileWorker(
  key: Key & { uid: string },
  profile: Profile,
  { registry, rules }: Workers,
  context: Context,
): Promise<Outcome> {
  const { kube } = context;
  const [object, record] = await Promise.all([kube.get(POD, key), registry.get(key.uid)]);
  const pod = isWorkerPod(object, key.uid) ? observePod(object) : undefined;
  if (!object || !pod) return record ? removeIfProven(record, profile, registry, context) : DONE;

  const needsPool = !pod.deleting && pod.pool !== '';
  const pool = needsPool
    ? await kube.get(profile.poolKind, { namespace: pod.namespace, name: pod.pool })
    : undefined;
  const plan = planFor({ pod, pool: pool && traitsOf(pool, profile), record }, rules);
  if (plan.onlyIfOrphaned && !(await isOrphaned(object, kube))) return DONE;

  let current = record;
  for (const step of plan.steps) {
    try {
      if (step.type === 'deletePod') await deletePod(object, step, context);
      else current = await write(step, current, registry);
    } catch (error) {
      const [reason, refusal] = step.type === 'deletePod' ? POD_KEPT : WORKER_REFUSED;
      return blocked(context, object, { reason, note: `${refusal}: ${refusalIn(error)}` });
    }
    context.log.info(`Worker: ${step.type}`);
  }
  if (context.cause === 'sweep' && plan.steps.length > 0) {
    const note = `The pod's Worker was ${record ? 'out of step' : 'missing'} until a sweep found it. ${IF_IT_RECURS}`;
    context.notify({ type: 'Normal', regarding: object, reason: DRIFT_REPAIRED, note });
  }
  return plan.problems.map((problem) => blocked(context, object, problem))[0] ?? DONE;
}

const WORKER_REFUSED = ['WorkerRefused', 'ateapi refused the Worker'] as const;
const POD_KEPT = ['PodDeleteRefused', 'The pod takes no more actors, but could not be deleted'] as const;

type PodStep = Extract<WorkerStep, { type: 'deletePod' }>;

/** With the pod's own grace period. Its record goes when it does. */
async function deletePod(pod: KubeObject, { why }: PodStep, { kube, notify }: Context): Promise<void> {
  await kube.delete(POD, nameOf(pod), { uid: pod.metadata.uid });
  notify({ ...why, regarding: pod, action: 'DeletePod' });
}

async function write(
  step: Exclude<WorkerStep, PodStep>,
  record: WorkerRecord | undefined,
  registry: WorkerRegistry,
): Promise<WorkerRecord> {
  if (step.type === 'create') return registry.create(step.worker);
  if (!record) throw new Error(`the step ${step.type} needs a record`);
  if (step.type === 'relabel') return registry.setLabels(record, step.labels);
  if (step.type === 'setAvailable') return registry.setAvailable(record, step.available);
  await registry.drain(record);
  return record;
}

/**
 * The only call of DeleteWorker. The message proves nothing, as it may pair a live UID with any name. So the
 * pod that the record names is read after the record, and the record's own uid is the precondition.
 */
async function removeIfProven(
  record: WorkerRecord,
  { poolKind }: Profile,
  registry: WorkerRegistry,
  context: Context,
): Promise<Outcome> {
  const { namespace } = record;
  if (!isOurs(record) || !isInScope(namespace, context)) return DONE;
  const pod = await context.kube.get(POD, { namespace, name: record.pod });
  if (isWorkerPod(pod, record.podUid)) return DONE;

  // With the pod gone, Events go to its pool. They are best effort, and so is the read that they need.
  const readPool = () => context.kube.get(poolKind, { namespace, name: record.pool }).catch(() => undefined);
  try {
    await registry.delete(record);
  } catch (error) {
    const note = `ateapi refused to remove the Worker of pod ${record.pod}, which is gone: ${refusalIn(error)}`;
    const pool = await readPool();
    if (!pool) throw error;
    return blocked(context, pool, { reason: WORKER_REFUSED[0], note });
  }
  context.log.info('Worker: delete');
  const pool = context.cause === 'sweep' && (await readPool());
  if (pool) {
    // It names no pod, so that a sweep that removes many makes one Event.
    const note = `A Worker outlived its pod until a sweep found it, and has been removed. ${IF_IT_RECURS}`;
    context.notify({ type: 'Normal', regarding: pool, reason: DRIFT_REPAIRED, note });
  }
  return DONE;
}
