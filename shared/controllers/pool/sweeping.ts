import type { KubeObject } from '../../kube/object.ts';
import type { Finding } from '../../runtime/controller.ts';

/** What a reconcile of a key would do: write, only warn, or (undefined) nothing. */
export type Verdict = 'drifted' | 'blocked' | undefined;

/** An object that cannot be judged is enqueued, where its reconcile says why. It never fails the sweep. */
export function verdictOf(judge: () => Verdict): Verdict {
  try {
    return judge();
  } catch {
    return 'blocked';
  }
}

/** Follows a list, whose objects come a namespace at a time, to know where a sweep that stops has got to. */
export function namespaceProgress() {
  const passed = new Set<string | undefined>();
  let current: string | undefined;
  return {
    saw({ metadata: { namespace } }: KubeObject): void {
      if (namespace !== current) passed.add(current);
      current = namespace;
    },
    finished: (namespace: string | undefined) => passed.has(namespace),
    unfinished: (namespaces: (string | undefined)[]): Finding[] =>
      [...new Set(namespaces)].flatMap((namespace) =>
        namespace && !passed.has(namespace) ? [{ type: 'unfinished', namespace }] : [],
      ),
  };
}
