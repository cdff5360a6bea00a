import type { NewWorker, WorkerRecord } from '../ateapi/registry.ts';
import { sameJson } from '../basics/digest.ts';
import type { Problem } from '../runtime/blocked.ts';
import type { Notice } from '../runtime/notice.ts';
import type { ObservedPod } from './observed-pod.ts';

/** What a pool gives its Workers. */
export interface PoolTraits {
  labels: Record<string, string>;
  sandboxClass: string;
  /** Its Workers still follow their pods, but no pod of it is deleted. */
  suspended: boolean;
}

/** A pod that exists, with its pool and its record if it has them. */
export interface WorkerFacts {
  pod: ObservedPod;
  pool: PoolTraits | undefined;
  record: WorkerRecord | undefined;
}

export type WorkerStep =
  | { type: 'create'; worker: NewWorker }
  | { type: 'relabel'; labels: Record<string, string> }
  | { type: 'setAvailable'; available: boolean }
  | { type: 'drain' }
  | { type: 'deletePod'; why: Explanation };

type Explanation = Pick<Notice, 'type' | 'reason' | 'note'>;

export interface WorkerPlan {
  /** In order, each on the record that the last one returned. */
  steps: WorkerStep[];
  /** About the pod. */
  problems: Problem[];
  /** The plan holds only if garbage collection will not take the pod, which takes further reads to tell. */
  onlyIfOrphaned?: boolean;
}

/** One generation's decision table, for a pod that is not terminating. */
export type WorkerRules = (facts: WorkerFacts) => WorkerPlan;

export const LEAVE_ALONE: WorkerPlan = { steps: [], problems: [] };

export function createStep(pod: ObservedPod, { labels, sandboxClass }: PoolTraits): WorkerStep {
  const { namespace, pool, name, uid, node, address, serviceAccount } = pod;
  const worker = {
    namespace,
    pool,
    pod: name,
    podUid: uid,
    node,
    address,
    serviceAccount,
    labels,
    sandboxClass,
  };
  return { type: 'create', worker };
}

export function relabelSteps(record: WorkerRecord, { labels }: PoolTraits): WorkerStep[] {
  return sameJson(record.labels, labels) ? [] : [{ type: 'relabel', labels }];
}

export function drainSteps(record: WorkerRecord | undefined): WorkerStep[] {
  return record && record.state !== 'draining' ? [{ type: 'drain' }] : [];
}

/** The drain comes first, so that no actor is placed on a pod that is about to go. */
export function retireSteps(record: WorkerRecord | undefined, why: Explanation): WorkerStep[] {
  return [...drainSteps(record), { type: 'deletePod', why }];
}
