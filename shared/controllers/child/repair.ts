import { listPaths } from '../../basics/diff.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Context } from '../../runtime/controller.ts';
import type { Difference } from './apply.ts';

export const DRIFT_REPAIRED = 'DriftRepaired';

/** Tells an owner that its child was put right. Following the owner's own change as it happens is no repair. */
export function reportRepair(
  { notify, cause }: Context,
  owner: KubeObject,
  child: KubeObject,
  difference: Difference,
): void {
  const tell = (reason: string, what: string) => {
    const note = `${child.kind} ${child.metadata.name} ${what}`;
    notify({ type: 'Normal', regarding: owner, related: child, reason, note, action: `Apply${child.kind}` });
  };
  const instead = `To change it, change the ${owner.kind}.`;
  if (difference.type === 'missing')
    tell(`${child.kind}Created`, `was missing and has been created. ${instead}`);
  if (difference.type === 'edited') {
    tell(
      DRIFT_REPAIRED,
      `was edited and has been put back. ${instead} Restored: ${listPaths(difference.paths)}`,
    );
  }
  if (difference.type === 'outdated' && cause === 'sweep') {
    tell(
      DRIFT_REPAIRED,
      'was out of date until a sweep found it. If this recurs, check that the relay is running.',
    );
  }
}
