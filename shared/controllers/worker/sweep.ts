import type { WorkerRecord } from '../../ateapi/registry.ts';
import { POD } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import { isInScope, objectsIn, pagesIn } from '../../kube/scope.ts';
import type { Context, Finding, SweepRequest } from '../../runtime/controller.ts';
import type { Key } from '../../runtime/message.ts';
import { observePod } from '../../substrate/observed-pod.ts';
import { POOL_LABEL } from '../../substrate/pool.ts';
import type { Profile } from '../../substrate/profile.ts';
import type { PoolTraits } from '../../substrate/worker-rules.ts';
import { namespaceProgress, type Verdict } from '../pool/sweeping.ts';
import type { Ateapi } from './ateapi.ts';
import { isMassRemoval, isOurs, planFor, traitsOf } from './decide.ts';
import { orphanFinder } from './orphan.ts';

const WORKER_PODS = { labelSelector: POOL_LABEL };

export function keyOfPod({ metadata: { namespace, name, uid } }: KubeObject): Key {
  return { namespace, name, uid };
}

/** Workers are listed before pods, so a pod that registers meanwhile never looks like a Worker without one. */
export async function* sweepWorkers(
  request: SweepRequest,
  profile: Profile,
  ateapi: Ateapi,
  context: Context,
): AsyncIterable<Finding> {
  const { registry, rules } = await ateapi.workers(context);
  const records = new Map<string, WorkerRecord>();
  for await (const page of registry.list()) {
    for (const record of page) {
      if (isInScope(record.namespace, context)) records.set(record.name, { ...record, wire: undefined });
    }
  }
  const pools = new Map<string | undefined, Map<string, PoolTraits>>();
  for await (const pool of objectsIn(request, context.kube, profile.poolKind)) {
    const { namespace, name } = pool.metadata;
    pools.set(namespace, (pools.get(namespace) ?? new Map()).set(name, traitsOf(pool, profile)));
  }

  const isOrphaned = orphanFinder(context.kube);

  async function judge(object: KubeObject): Promise<Verdict> {
    const pod = observePod(object);
    if (!pod) return undefined;
    const facts = { pod, pool: pools.get(pod.namespace)?.get(pod.pool), record: records.get(pod.uid) };
    const { steps, problems, onlyIfOrphaned } = planFor(facts, rules);
    if (onlyIfOrphaned && !(await isOrphaned(object))) return undefined;
    if (steps.length > 0) return 'drifted';
    return problems.length > 0 ? 'blocked' : undefined;
  }

  const ours = [...records.values()].filter(isOurs);
  const podless = new Map(
    ours.filter((each) => isInScope(each.namespace, request)).map((each) => [each.name, each]),
  );
  const progress = namespaceProgress();
  for await (const pods of pagesIn(request, context.kube, POD, WORKER_PODS)) {
    for (const pod of pods) {
      progress.saw(pod);
      podless.delete(pod.metadata.uid);
      // A pod that cannot be judged is enqueued, where its reconcile says why.
      const type = await judge(pod).catch(() => 'blocked' as const);
      if (type) yield { type, key: keyOfPod(pod) };
    }
    if (request.outOfTime()) {
      // A partial list proves no pod absent, so every Worker still without one goes to its namespace's sweep.
      const undecided = new Set([...podless.values()].map((record) => record.namespace));
      for (const namespace of undecided) yield { type: 'unfinished', namespace };
      yield* progress.unfinished([...pools.keys()].filter((namespace) => !undecided.has(namespace ?? '')));
      return;
    }
  }

  if (podless.size > 0 && !ateapi.isOfThisCluster && !request.allowMassRemoval) {
    // Judged over all our namespaces, or a sweep in parts would do what the whole may not.
    const all = request.namespaces === context.namespaces ? podless.size : await countPodless(ours, context);
    if (isMassRemoval(all, ours.length)) {
      const note = `${all} of ${ours.length} Workers have no pod in this cluster, so ateapi may belong to another one and none is removed. If it is the right one, run: atecontroller sweep --allow-mass-removal`;
      yield { type: 'withheld', count: podless.size, note };
      return;
    }
  }
  for (const { namespace, pod, podUid } of podless.values()) {
    yield { type: 'drifted', key: { namespace, name: pod, uid: podUid } };
  }
}

async function countPodless(records: WorkerRecord[], context: Context): Promise<number> {
  const podless = new Set(records.map((record) => record.name));
  for await (const pod of objectsIn(context, context.kube, POD, { ...WORKER_PODS, metadataOnly: true })) {
    podless.delete(pod.metadata.uid);
  }
  return podless.size;
}
