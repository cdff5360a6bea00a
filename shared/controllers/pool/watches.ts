import { type Kind, type KubeObject, ownerOfKind } from '../../kube/object.ts';
import type { Watch } from '../../runtime/controller.ts';
import type { Wake } from '../../runtime/message.ts';
import { POOL_LABEL, WORKER_POOL } from '../../substrate/pool.ts';
import { stampOf } from '../child/stamp.ts';

/** Wakes the pool that a labelled child belongs to. */
export function childWatch(kind: Kind, manager: string, fingerprint: Watch['fingerprint']): Watch {
  const isOwnCreation = (child: KubeObject) => isAsCreatedBy(manager, child);
  return { kind, labelSelector: POOL_LABEL, fingerprint, wakes: poolsOf, isOwnCreation };
}

/** The stamp tells our apply from upstream's, which has the same manager. */
function isAsCreatedBy(manager: string, child: KubeObject): boolean {
  const { generation, managedFields = [] } = child.metadata;
  const isOurs = managedFields.length === 1 && managedFields[0]?.manager === manager;
  return generation === 1 && isOurs && stampOf(child) !== undefined;
}

/** The owner and the label disagree after a hand edit, and then both pools have something to check. */
function poolsOf(child: KubeObject): Wake[] {
  const names = new Set([ownerOfKind(child, WORKER_POOL)?.name, child.metadata.labels?.[POOL_LABEL]]);
  return [...names].flatMap((name) => (name ? [{ key: { namespace: child.metadata.namespace, name } }] : []));
}
