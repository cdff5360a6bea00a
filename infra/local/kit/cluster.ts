import type { KubeClient } from '../../../shared/kube/client.ts';
import type { Kind, Manifest } from '../../../shared/kube/object.ts';
import type { Controller } from '../../../shared/runtime/controller.ts';
import { createDispatch } from '../../../shared/runtime/dispatch.ts';
import { type Key, reconcileMessage } from '../../../shared/runtime/message.ts';
import { MESSAGE_MS, type Outcome } from '../../../shared/runtime/outcome.ts';
import { findBinaries } from '../binaries/find.ts';
import { startKubernetes } from '../control-plane/control-plane.ts';
import { permissiveCrd } from '../control-plane/crds.ts';
import { createRandomNamespace, installCrd } from '../control-plane/objects.ts';
import { assemble, together } from '../teardown.ts';
import { type Running, type RunOptions, startRunning, surroundingsOf } from './running.ts';

export interface TestCluster {
  /** A client with every right, which the controllers also have. */
  kube: KubeClient;
  /** The path of a kubeconfig with the same rights. */
  kubeconfig: string;
  /** Returns once the kind is served. */
  install(crd: Kind | Manifest): Promise<void>;
  newNamespace(): Promise<string>;
  /** Runs controllers until they or the cluster are stopped. */
  run(controllers: readonly Controller[], options?: RunOptions): Promise<Running>;
  /** Runs one message, with no watch and no queue. */
  reconcile(controller: Controller, key: Key): Promise<Outcome>;
  stop(): Promise<void>;
}

/**
 * A real etcd, API server and controller manager on loopback, installed on first use. It has no kubelet and no
 * Job controller. A `Kind` among the CRDs gets one that takes any fields and has a status subresource.
 */
export function startCluster({
  crds = [],
}: {
  crds?: readonly (Kind | Manifest)[];
} = {}): Promise<TestCluster> {
  return assemble(async (own) => {
    const binaries = await findBinaries({ say: console.error });
    const { admin: kube, kubeconfigOf } = own(
      await startKubernetes({ binaries, crds: crds.map(manifestOf) }),
    );
    const runs: Running[] = [];
    own(together(runs));
    return {
      kube,
      kubeconfig: kubeconfigOf('admin'),
      install: (crd) => installCrd(kube, manifestOf(crd)),
      newNamespace: () => createRandomNamespace(kube),
      async run(controllers, options) {
        const running = await startRunning(kube, controllers, options);
        runs.push(running);
        return running;
      },
      async reconcile(controller, key) {
        const dispatch = createDispatch(controller, surroundingsOf(kube));
        return (await dispatch(reconcileMessage(controller.name, key), Date.now() + MESSAGE_MS)).outcome;
      },
    };
  });
}

function manifestOf(crd: Kind | Manifest): Manifest {
  return 'metadata' in crd ? crd : permissiveCrd(crd);
}
