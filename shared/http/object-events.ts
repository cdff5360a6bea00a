import * as z from 'zod';
import { isRecord } from '../basics/digest.ts';
import { kubeObjectSchema, type ObjectName, onlyNameIn } from '../kube/object.ts';
import type { Watching } from '../relay/streams.ts';
import type { Watch } from '../runtime/controller.ts';
import { parseInput } from '../runtime/failure.ts';
import { type Message, parseMessage, sweepMessage, wakeMessage } from '../runtime/message.ts';

export const MALFORMED = 'MalformedEvent';

const typeSchema = z.object({ apiVersion: z.string().min(1), kind: z.string().min(1) });
const clusterNameSchema = z.object({ name: z.string().min(1) });
const namespacedNameSchema = clusterNameSchema.extend({ namespace: z.string().min(1) });

/**
 * What a change to a Kubernetes object wakes, given the object or only a reference to it. Label selectors are
 * the sender's to apply: here, an object without our label may be one that has just lost it.
 */
export function messagesForObject(
  event: Record<string, unknown>,
  controllers: readonly Watching[],
): Message[] {
  const { apiVersion, kind } = parseInput(typeSchema, event, MALFORMED);
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
  const metadata = isRecord(event.metadata)
    ? event.metadata
    : { name: event.name, namespace: event.namespace, uid: event.uid };
  const object = { ...event, metadata: { ...metadata, uid: metadata.uid ?? '', resourceVersion: '' } };

  return controllers.flatMap(({ name: controller, watches }) =>
    watches.flatMap((watch) => {
      if (watch.kind.group !== group || watch.kind.kind !== kind) return [];
      const nameSchema = watch.kind.namespaced ? namespacedNameSchema : clusterNameSchema;
      const name = parseInput<ObjectName>(nameSchema, metadata, MALFORMED);
      if (!covers(watch, name)) return [];
      const woken = wokenBy(object, watch, controller);
      if (woken.length > 0) return woken;
      const scope = name.namespace === undefined ? undefined : { namespace: name.namespace };
      return [parseMessage(sweepMessage(controller, { scope }))];
    }),
  );
}

function covers(watch: Watch, { namespace, name }: ObjectName): boolean {
  return (onlyNameIn(watch) ?? name) === name && (watch.namespace ?? namespace) === namespace;
}

/** None if the object does not give whole, valid keys. The error is dropped, as it could quote the object. */
function wokenBy(object: unknown, watch: Watch, controller: string): Message[] {
  try {
    return watch
      .wakes(kubeObjectSchema.parse(object))
      .map((wake) => parseMessage(wakeMessage(controller, wake)));
  } catch {
    return [];
  }
}
