import type { WorkerRecord } from '../../ateapi/registry.ts';
import type { KubeObject } from '../../kube/object.ts';
import { hasTooManyLabels, MOST_WORKER_LABELS, POOL_LABEL } from '../../substrate/pool.ts';
import type { Profile } from '../../substrate/profile.ts';
import {
  drainSteps,
  type PoolTraits,
  type WorkerFacts,
  type WorkerPlan,
  type WorkerRules,
} from '../../substrate/worker-rules.ts';
import { isSuspended } from '../pool/annotations.ts';

export function traitsOf(pool: KubeObject, profile: Profile): PoolTraits {
  return {
    labels: pool.metadata.labels ?? {},
    sandboxClass: profile.sandboxClassOf(pool.spec),
    suspended: isSuspended(pool),
  };
}

/** A record that is not named for its pod's UID was made by someone else, and we never write to it. */
export function isOurs(record: WorkerRecord): boolean {
  return record.name === record.podUid;
}

/** Whether what a read found, if anything, is still the worker pod with this UID. */
export function isWorkerPod(pod: KubeObject | undefined, uid: string): pod is KubeObject {
  return pod?.metadata.uid === uid && pod.metadata.labels?.[POOL_LABEL] !== undefined;
}

/** For a pod that exists. Every generation drains a terminating one; the rest is the generation's table. */
export function planFor(facts: WorkerFacts, rules: WorkerRules): WorkerPlan {
  const { pod, record } = facts;
  if (record && !isOurs(record)) {
    const note = `The Worker named for this pod's UID describes another pod, ${record.namespace}/${record.pod}, so it is left alone. Remove it from ateapi if it is a mistake.`;
    return { steps: [], problems: [{ reason: 'WorkerConflict', note }] };
  }
  if (pod.deleting) return { steps: drainSteps(record), problems: [] };
  const plan = rules(facts);
  return facts.pool && hasTooManyLabels(facts.pool) ? untilLabels(plan) : plan;
}

/** Stops where ateapi would refuse the pool's labels, so that a sweep does not take the pod for drift. */
function untilLabels(plan: WorkerPlan): WorkerPlan {
  const refused = plan.steps.findIndex(({ type }) => type === 'create' || type === 'relabel');
  if (refused < 0) return plan;
  const note = `The pod's Worker cannot be written, because its pool has more than the ${MOST_WORKER_LABELS} labels that ateapi allows. Remove some from the pool.`;
  return {
    steps: plan.steps.slice(0, refused),
    problems: [{ reason: 'TooManyLabels', note }, ...plan.problems],
  };
}

const MASS_REMOVAL_FLOOR = 10;

/** So many Workers without a pod is what an ateapi of another cluster would look like. */
export function isMassRemoval(removals: number, workers: number): boolean {
  return removals > MASS_REMOVAL_FLOOR && removals > workers / 2;
}
