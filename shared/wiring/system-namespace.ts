import { type Expiring, expiring } from '../basics/expiring.ts';
import type { ControllerName } from '../config/controller-names.ts';
import type { Settings } from '../config/settings.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Kind } from '../kube/object.ts';
import type { Context, Controller } from '../runtime/controller.ts';
import { Failure } from '../runtime/failure.ts';

const NAMESPACE: Kind = {
  group: '',
  versions: ['v1'],
  plural: 'namespaces',
  kind: 'Namespace',
  namespaced: false,
};
/** Short, because Substrate may be installed just after we start. */
const ABSENCE_KEPT_MS = 15_000;

/** What these write names the system namespace, or rests on what is in it. */
const DEPENDENT: readonly string[] = [
  'workerpool',
  'networkpolicy',
  'egress-trust',
] satisfies ControllerName[];

/**
 * The same controller, which does nothing while the system namespace is only the default and Kubernetes says
 * that there is none such. It would delete the trust bundle, and shut the real router out of every pool.
 */
export function guardingSystemNamespace(controller: Controller, settings: Settings): Controller {
  if (!settings.systemNamespaceIsDefault || !DEPENDENT.includes(controller.name)) return controller;
  const name = settings.systemNamespace;
  let absence: Expiring<boolean, KubeClient> | undefined;

  async function check({ kube, now }: Context): Promise<void> {
    absence ??= expiring(async (client: KubeClient) => {
      const value = await isProvenAbsent(client, name);
      return { value, expiresAt: value ? now() + ABSENCE_KEPT_MS : Number.POSITIVE_INFINITY };
    }, now);
    if (!(await absence.get(kube))) return;
    const note = `the cluster has no namespace ${name}, so nothing is written; give Substrate's with --system-namespace`;
    throw new Failure('blocked', 'SettingMissing', note);
  }

  return {
    ...controller,
    async reconcile(key, context) {
      await check(context);
      return controller.reconcile(key, context);
    },
    async *sweep(request, context) {
      await check(context);
      yield* controller.sweep(request, context);
    },
  };
}

async function isProvenAbsent(kube: KubeClient, name: string): Promise<boolean> {
  try {
    return (await kube.get(NAMESPACE, { name })) === undefined;
  } catch (error) {
    // Neither upstream's roles nor ours may read a namespace.
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}
