import { type Kind, type KubeObject, nameOf, ownerOfKind } from '../kube/object.ts';
import { objectsIn } from '../kube/scope.ts';
import type { Context, Controller, Finding, SweepRequest, Watch } from './controller.ts';

/** Which objects of a kind matter, and which of their changes. */
interface Interest extends Omit<Watch, 'fingerprint' | 'wakes'> {
  /** An object that fails it wakes nothing, except once as it stops passing. */
  filter?(object: KubeObject): boolean;
  /** A JSON value. A change that leaves it, the UID and the deletion mark alone wakes nothing. Without it, all do. */
  fingerprint?(object: KubeObject): unknown;
}

export interface Declaration extends Omit<Controller, 'watches' | 'sweep'> {
  /** The kind whose objects are the keys. */
  for: Kind | (Interest & Partial<Pick<Watch, 'wakes'>>);
  /** Kinds whose objects wake their controller owner. */
  owns?: readonly (Kind | Interest)[];
  /** Other kinds, each with what it wakes. */
  watches?: readonly (Interest & Pick<Watch, 'wakes'>)[];
  /** A bulk drift check. Without it, a sweep reconciles every object that the controller is for. */
  sweep?: Controller['sweep'];
}

/** It goes into the names of queues, of which NAME-dead is one. */
const NAME = /^[a-z]([-a-z0-9]{0,38}[a-z0-9])?(?<!-dead)$/;

/** Checks a declaration and fills in its defaults. Every way to run takes the result. */
export function defineController(declaration: Declaration): Controller {
  const { for: subject, owns = [], watches = [], sweep, ...controller } = declaration;
  if (!NAME.test(controller.name)) {
    throw new Error(
      `"${controller.name}" cannot name a controller: use up to 40 of a-z, 0-9 and -, from a letter, and not ending in -dead`,
    );
  }
  const primary = watchOf({ wakes: (object) => [{ key: nameOf(object) }], ...interestIn(subject) });
  const owned = owns.map((child) => watchOf({ ...interestIn(child), wakes: wakesOwner(primary.kind) }));
  return {
    ...controller,
    watches: [primary, ...owned, ...watches.map(watchOf)],
    sweep: sweep ?? ((request, context) => everyKeyOf(primary, request, context)),
  };
}

function interestIn<T extends Interest>(given: Kind | T): T | Interest {
  return 'plural' in given ? { kind: given } : given;
}

function watchOf(interest: Interest & Pick<Watch, 'wakes'>): Watch {
  const { filter, fingerprint = ({ metadata }) => metadata.resourceVersion, ...watch } = interest;
  if (!filter) return { ...watch, fingerprint };
  return {
    ...watch,
    fingerprint: (object) => filter(object) && [fingerprint(object)],
    wakes: (object) => (filter(object) ? watch.wakes(object) : []),
  };
}

function wakesOwner(kind: Kind): Watch['wakes'] {
  return (child) => {
    const owner = ownerOfKind(child, kind);
    if (!owner) return [];
    const { name } = owner;
    return [{ key: kind.namespaced ? { namespace: child.metadata.namespace, name } : { name } }];
  };
}

async function* everyKeyOf(
  watch: Watch,
  request: SweepRequest,
  { kube, log }: Context,
): AsyncIterable<Finding> {
  const { kind, namespace, labelSelector, fieldSelector, metadataOnly } = watch;
  const scope = namespace ? { namespaces: [namespace] } : request;
  for await (const object of objectsIn(scope, kube, kind, { labelSelector, fieldSelector, metadataOnly })) {
    try {
      for (const wake of watch.wakes(object)) if ('key' in wake) yield { type: 'drifted', key: wake.key };
    } catch {
      // The error is left out, as it could quote the object.
      log.warn('could not filter an object', { ...nameOf(object) });
      yield { type: 'blocked', key: nameOf(object) };
    }
  }
}
