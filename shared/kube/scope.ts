import type { KubeClient } from './client.ts';
import type { Kind, KubeObject, Selection } from './object.ts';

/** Absent namespaces mean all of them. */
interface Confined {
  namespaces: readonly string[] | undefined;
}

export function isInScope(namespace: string | undefined, { namespaces }: Confined): boolean {
  return namespace === undefined || !namespaces || namespaces.includes(namespace);
}

/** Pages of a kind across the namespaces. The objects of one namespace come together. */
export async function* pagesIn(
  { namespaces }: Confined,
  kube: KubeClient,
  kind: Kind,
  selection: Selection = {},
): AsyncIterable<KubeObject[]> {
  for (const namespace of (kind.namespaced && namespaces) || [undefined]) {
    for await (const page of kube.list(kind, { ...selection, namespace })) yield page.items;
  }
}

export async function* objectsIn(...list: Parameters<typeof pagesIn>): AsyncIterable<KubeObject> {
  for await (const page of pagesIn(...list)) yield* page;
}
