import { isRecord } from '../../basics/digest.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Context } from '../../runtime/controller.ts';
import type { Difference } from '../child/apply.ts';
import { reportRepair } from '../child/repair.ts';

/** A pool gets its selector with its first children, so while it has none, none of them can have gone missing. */
export function reportChildRepair(
  context: Context,
  pool: KubeObject,
  child: KubeObject,
  difference: Difference,
): void {
  const isFirst = difference.type === 'missing' && !(isRecord(pool.status) && pool.status.selector);
  if (!isFirst) reportRepair(context, pool, child, difference);
}
