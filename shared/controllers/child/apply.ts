import { digest } from '../../basics/digest.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Kind, KubeObject, Manifest } from '../../kube/object.ts';
import { pathsNotOwned } from './managed-fields.ts';
import { type StampDetails, stamped, stampOf } from './stamp.ts';

/** Why a child has to be applied. */
export type Difference =
  | { type: 'missing' }
  /** Someone else applied it last, as upstream's controller has at a takeover. */
  | { type: 'unstamped' }
  /** We applied another body. */
  | { type: 'outdated' }
  /** Someone changed fields of ours. */
  | { type: 'edited'; paths: string[] };

/** The hash catches fields that we dropped, and ownership catches hand edits. What others add stays. */
export function differenceOf(
  body: Manifest,
  stored: KubeObject | undefined,
  manager: string,
): Difference | undefined {
  if (!stored) return { type: 'missing' };
  const stamp = stampOf(stored);
  if (!stamp) return { type: 'unstamped' };
  if (stamp.hash !== digest(body)) return { type: 'outdated' };
  const paths = pathsNotOwned(body, stored, manager);
  return paths.length > 0 ? { type: 'edited', paths } : undefined;
}

/** An apply that creates ignores `resourceVersion`, and no object that exists has this one. */
const NO_SUCH_VERSION = '1';

interface ChildWrite {
  kind: Kind;
  manager: string;
  body: Manifest;
  /** As it was read when the write was decided. */
  stored: KubeObject | undefined;
  stamp?: StampDetails;
  dryRun?: boolean;
}

/** Conflicts if anyone wrote or created the child since it was read, so a stale decision is never applied. */
export function applyChild(kube: KubeClient, write: ChildWrite): Promise<KubeObject> {
  const { kind, manager, stored, dryRun } = write;
  const body = stamped(write.body, write.stamp);
  const resourceVersion = stored?.metadata.resourceVersion ?? NO_SUCH_VERSION;
  return kube.apply(kind, { ...body, metadata: { ...body.metadata, resourceVersion } }, { manager, dryRun });
}
