import { isRecord } from '../../basics/digest.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Problem } from '../../runtime/blocked.ts';
import { type ConditionUpdate, conditionsIn, withConditions } from '../../runtime/conditions.ts';
import { RECONCILE_REQUESTED_AT } from '../pool/annotations.ts';
import { progressOf, replicasOf } from './stored-deployment.ts';

/**
 * Upstream's CRDs would prune conditions. Our CRD patch gives `observedGeneration` a default, so a pool
 * shows by itself whether they would be kept, and nothing has to be asked or remembered.
 */
export function storesConditions(pool: KubeObject): boolean {
  return isRecord(pool.status) && 'observedGeneration' in pool.status;
}

/** The status members of kstatus. `obstacle` is what keeps the pool from its spec until someone acts. */
export function readinessOf(
  pool: KubeObject,
  deployment: KubeObject | undefined,
  obstacle: Problem | undefined,
  now: number,
): Record<string, unknown> {
  if (!storesConditions(pool)) return {};
  const { generation, annotations } = pool.metadata;
  return {
    observedGeneration: generation,
    lastHandledReconcileAt: annotations?.[RECONCILE_REQUESTED_AT],
    conditions: withConditions(conditionsIn(pool.status), conditionsFor(deployment, obstacle), {
      generation,
      now,
    }),
  };
}

function conditionsFor(deployment: KubeObject | undefined, obstacle: Problem | undefined): ConditionUpdate[] {
  const only = (holding: string, reason: string, message: string) =>
    ['Ready', 'Reconciling', 'Stalled'].map((type) => {
      const holds = type === holding;
      return { type, holds, reason, message: holds || type === 'Ready' ? message : '' };
    });
  if (obstacle) return only('Stalled', obstacle.reason, obstacle.note);
  const awaited = awaitedOf(deployment);
  return awaited
    ? only('Reconciling', 'Progressing', awaited)
    : only('Ready', 'WorkersReady', 'Every worker is ready.');
}

function awaitedOf(deployment: KubeObject | undefined): string | undefined {
  if (!deployment || deployment.metadata.deletionTimestamp) return 'The Deployment is being replaced.';
  const { observedGeneration, replicas, updatedReplicas, readyReplicas } = progressOf(deployment);
  const desired = replicasOf(deployment);
  if (observedGeneration < (deployment.metadata.generation ?? 0))
    return 'Kubernetes has yet to act on the Deployment.';
  if (updatedReplicas < desired) return `${updatedReplicas} of ${desired} workers have the current template.`;
  if (replicas > desired) return `${replicas} workers remain, for ${desired} wanted.`;
  return readyReplicas < desired ? `${readyReplicas} of ${desired} workers are ready.` : undefined;
}
