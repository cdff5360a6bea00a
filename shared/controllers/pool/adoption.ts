import type { KubeClient } from '../../kube/client.ts';
import { isDeleting, type KubeObject, nameOf } from '../../kube/object.ts';
import { Failure } from '../../runtime/failure.ts';
import { WORKER_POOL } from '../../substrate/pool.ts';
import { awaitsAdoption } from './ownership.ts';

/**
 * Make this the last call before a child is applied. Adoption by a deleted pool hands the child to garbage
 * collection, and no write can be made conditional on another object, so the gap can only be kept short.
 */
export async function confirmAdoption(
  child: KubeObject | undefined,
  pool: KubeObject,
  kube: KubeClient,
): Promise<void> {
  if (!awaitsAdoption(child, pool)) return;
  const latest = await kube.get(WORKER_POOL, nameOf(pool));
  if (latest && latest.metadata.uid === pool.metadata.uid && !isDeleting(latest)) return;
  throw new Failure('conflict', 'PoolDeleted', 'the pool was deleted before it could adopt its child');
}
