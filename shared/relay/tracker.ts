import { digest } from '../basics/digest.ts';
import { describeKey, isDeleting, type KubeObject, nameOf, type ObjectName } from '../kube/object.ts';
import type { Watch } from '../runtime/controller.ts';
import { Failure } from '../runtime/failure.ts';
import type { Wake } from '../runtime/message.ts';
import type { Logger } from '../telemetry/logger.ts';

/** Each method returns what to wake, which may hold repeats. */
interface Tracker {
  saw(object: KubeObject): Wake[];
  deleted(object: KubeObject): Wake[];
  /** Forgets every object but those of a complete list, given by `idOf`. */
  keepOnly(listed: ReadonlySet<string>): Wake[];
}

export function idOf({ metadata }: { metadata: ObjectName }): string {
  return describeKey(metadata);
}

/** Remembers, for one declared watch, just enough of each object to tell what a change wakes. */
export function createTracker(watch: Watch, log: Logger): Tracker {
  const known = new Map<string, { state: string; wakes: Wake[] }>();

  function orElse<T>(fallback: T, object: KubeObject, read: () => T): T {
    try {
      return read();
    } catch (error) {
      // Any other error's message could quote the object.
      const err = error instanceof Failure ? error : error instanceof Error ? error.name : 'unknown error';
      log.warn('Could not read a watched object', { kind: watch.kind.kind, ...nameOf(object), err });
      return fallback;
    }
  }

  /** Without a fingerprint, every new version of the object counts as a change. */
  function stateOf(object: KubeObject): string {
    const { uid, resourceVersion } = object.metadata;
    return orElse(resourceVersion, object, () =>
      digest([uid, isDeleting(object), watch.fingerprint(object)]),
    );
  }

  return {
    saw(object) {
      const id = idOf(object);
      const before = known.get(id);
      const state = stateOf(object);
      if (state === before?.state) return [];
      const earlier = before?.wakes ?? [];
      const wakes = orElse(earlier, object, () => watch.wakes(object));
      known.set(id, { state, wakes });
      const isEcho = !before && orElse(false, object, () => watch.isOwnCreation?.(object));
      return isEcho ? [] : [...earlier, ...wakes];
    },

    deleted(object) {
      const id = idOf(object);
      const earlier = known.get(id)?.wakes ?? [];
      known.delete(id);
      return [...earlier, ...orElse([], object, () => watch.wakes(object))];
    },

    keepOnly(listed) {
      const vanished = [...known].filter(([id]) => !listed.has(id));
      for (const [id] of vanished) known.delete(id);
      return vanished.flatMap(([, { wakes }]) => wakes);
    },
  };
}
