import { digest } from '../basics/digest.ts';
import type { Kind, Selection } from '../kube/object.ts';
import type { Controller, Watch } from '../runtime/controller.ts';

export type Watching = Pick<Controller, 'name' | 'watches'>;

/** One list and watch on the API server. */
export interface Stream {
  /** Equal for the streams that can be shared. */
  id: string;
  name: string;
  kind: Kind;
  scope: Selection & { namespace?: string };
}

/** The streams that serve one declared watch. */
export function streamsOf(watch: Watch, namespaces: readonly string[] | undefined): Stream[] {
  const { kind, labelSelector, fieldSelector, metadataOnly = false } = watch;
  return namespacesOf(watch, namespaces).map((namespace) => {
    const scope = { namespace, labelSelector, fieldSelector, metadataOnly };
    return { id: digest([kind, scope]), name: describe(kind, scope), kind, scope };
  });
}

function namespacesOf(watch: Watch, confined: readonly string[] | undefined): (string | undefined)[] {
  if (!watch.kind.namespaced) return [undefined];
  return watch.namespace || !confined ? [watch.namespace] : [...new Set(confined)];
}

function describe(kind: Kind, { namespace, labelSelector, fieldSelector, metadataOnly }: Stream['scope']) {
  const selection = [labelSelector, fieldSelector, metadataOnly && 'metadata'].filter(Boolean).join(', ');
  return `watch ${kind.plural}${namespace ? ` in ${namespace}` : ''}${selection ? ` (${selection})` : ''}`;
}
