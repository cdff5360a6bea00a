import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeleting, type Kind, type KubeObject, LAST_APPLIED, nameOf } from '../../kube/object.ts';
import { objectsIn, pagesIn } from '../../kube/scope.ts';
import type { Context, Finding, SweepRequest } from '../../runtime/controller.ts';
import { POOL_LABEL } from '../../substrate/pool.ts';
import { belongsTo } from './ownership.ts';
import { namespaceProgress, type Verdict, verdictOf } from './sweeping.ts';

/** Judging renders and hashes, so a whole page of it would keep the reconciles of this process waiting. */
const JUDGED_PER_TURN = 10;

interface ChildComparison {
  poolKind: Kind;
  childKind: Kind;
  childName(pool: KubeObject): string;
  /** A child of the pool's own under this name stands in for a missing one. */
  otherChildName?(pool: KubeObject): string;
  judge(pool: KubeObject, child: KubeObject | undefined): Verdict;
  /** Given every pool, those being deleted too, once their list is whole. */
  listed?(pools: KubeObject[]): void;
}

/** Compares every pool with its child. Only the pools are kept; the children, which are larger, stream by. */
export async function* sweepPools(
  request: SweepRequest,
  { kube }: Context,
  { poolKind, childKind, childName, otherChildName, judge, listed }: ChildComparison,
): AsyncIterable<Finding> {
  const standIns = new Map<KubeObject, KubeObject>();
  function* findingFor(pool: KubeObject, child = standIns.get(pool)): Iterable<Finding> {
    const type = verdictOf(() => judge(pool, child));
    if (type) yield { type, key: nameOf(pool) };
  }

  const unmatched = new Map<string, KubeObject>();
  const byOtherName = new Map<string, KubeObject>();
  const all: KubeObject[] = [];
  for await (const pool of objectsIn(request, kube, poolKind)) all.push(withoutBookkeeping(pool));
  listed?.(all);
  for (const pool of all) {
    if (isDeleting(pool)) continue;
    try {
      unmatched.set(`${pool.metadata.namespace}/${childName(pool)}`, pool);
      if (otherChildName) byOtherName.set(`${pool.metadata.namespace}/${otherChildName(pool)}`, pool);
    } catch {
      yield { type: 'blocked', key: nameOf(pool) };
    }
  }
  if (unmatched.size === 0) return;

  const progress = namespaceProgress();
  for await (const children of pagesIn(request, kube, childKind, { labelSelector: POOL_LABEL })) {
    for (const [index, child] of children.entries()) {
      if ((index + 1) % JUDGED_PER_TURN === 0) await nextTurn();
      progress.saw(child);
      const id = `${child.metadata.namespace}/${child.metadata.name}`;
      const other = byOtherName.get(id);
      if (other && belongsTo(child, other)) standIns.set(other, child);
      const pool = unmatched.get(id);
      if (!pool) continue;
      unmatched.delete(id);
      yield* findingFor(pool, child);
    }
    if (request.outOfTime()) {
      const pools = [...unmatched.values()];
      for (const pool of pools) if (progress.finished(pool.metadata.namespace)) yield* findingFor(pool);
      yield* progress.unfinished(pools.map((pool) => pool.metadata.namespace));
      return;
    }
  }
  for (const pool of unmatched.values()) yield* findingFor(pool);
}

function withoutBookkeeping(pool: KubeObject): KubeObject {
  const { [LAST_APPLIED]: _copy, ...annotations } = pool.metadata.annotations ?? {};
  return { ...pool, metadata: { ...pool.metadata, annotations, managedFields: undefined } };
}
