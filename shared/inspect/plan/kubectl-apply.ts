import * as z from 'zod';
import { isRecord } from '../../basics/digest.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Kind, type KubeObject, LAST_APPLIED, type Manifest, nameOf } from '../../kube/object.ts';
import { withoutNulls } from '../../substrate/pool-template.ts';

const stringMap = z.record(z.string(), z.string()).optional();
/** All that an apply takes from a file. The rest is what `kubectl get` adds. */
export const appliedSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.string(),
    namespace: z.string().optional(),
    labels: stringMap,
    annotations: stringMap,
  }),
  spec: z.unknown(),
});

/** Applies an object in the way it was last applied, as that decides which fields that the file lacks are removed. */
export async function applyAsItsOwnerDoes(
  kube: KubeClient,
  kind: Kind,
  manifest: Manifest,
): Promise<KubeObject> {
  const stored = await kube.get(kind, nameOf(manifest));
  if (!stored) return kube.create(kind, manifest);
  const lastApplied = lastAppliedOf(stored);
  const manager = stored.metadata.managedFields?.find(
    ({ operation, fieldsV1 }) => operation === 'Apply' && isRecord(fieldsV1) && 'f:spec' in fieldsV1,
  )?.manager;
  if (manager && !lastApplied) return kube.apply(kind, manifest, { manager });
  return kube.patch(kind, nameOf(manifest), withRemovals(manifest, lastApplied));
}

function lastAppliedOf({ metadata }: KubeObject): unknown {
  try {
    return appliedSchema.parse(withoutNulls(JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? '')));
  } catch {
    return undefined;
  }
}

/** The merge patch of `kubectl apply`: what is wanted, and null for what only the last apply had. */
function withRemovals(wanted: unknown, last: unknown, name = ''): unknown {
  // kubectl's own annotation keeps that map from ever being dropped whole.
  const members = wanted ?? (name === 'metadata.annotations' ? {} : null);
  if (!isRecord(members) || !isRecord(last)) return members;
  const names = new Set([...Object.keys(members), ...Object.keys(last)]);
  return Object.fromEntries(
    [...names].map((each) => [
      each,
      withRemovals(members[each], last[each], name ? `${name}.${each}` : each),
    ]),
  );
}
