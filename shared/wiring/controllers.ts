import { type ControllerName, selectedControllers } from '../config/controller-names.ts';
import type { Settings } from '../config/settings.ts';
import { egressTrustController } from '../controllers/egress-trust/controller.ts';
import { networkPolicyController } from '../controllers/networkpolicy/controller.ts';
import { sandboxConfigController } from '../controllers/sandboxconfig/controller.ts';
import type { Ateapi } from '../controllers/worker/ateapi.ts';
import { WORKER_WATCHES, workerController } from '../controllers/worker/controller.ts';
import { workerPoolController } from '../controllers/workerpool/controller.ts';
import type { Controller } from '../runtime/controller.ts';
import { createDispatch, type Surroundings } from '../runtime/dispatch.ts';
import type { Dispatch } from '../runtime/outcome.ts';
import type { Catalog } from './catalog.ts';
import { renderingSubstrateOf, substrateOf } from './substrate.ts';
import { guardingSystemNamespace } from './system-namespace.ts';

const CLUSTER_ONLY = {
  workerpool: workerPoolController,
  networkpolicy: networkPolicyController,
  'egress-trust': egressTrustController,
  sandboxconfig: sandboxConfigController,
};

/** For a relay, which must not need ateapi's settings. */
export function watchesOf(name: ControllerName, settings: Settings): Pick<Controller, 'name' | 'watches'> {
  return name === 'worker' ? { name, watches: WORKER_WATCHES } : CLUSTER_ONLY[name](substrateOf(settings));
}

export async function controllerOf(
  name: ControllerName,
  settings: Settings,
  surroundings: Surroundings,
  wrapAteapi = (ateapi: Ateapi) => ateapi,
): Promise<Controller> {
  const substrate = name === 'workerpool' ? renderingSubstrateOf(settings) : substrateOf(settings);
  if (name !== 'worker') return CLUSTER_ONLY[name](substrate);
  const { connectAteapi } = await import('./ateapi.ts');
  return workerController(substrate, wrapAteapi(await connectAteapi(settings, surroundings)));
}

export async function dispatchOf(
  name: ControllerName,
  settings: Settings,
  surroundings: Surroundings,
): Promise<Dispatch> {
  return createDispatch(await controllerOf(name, settings, surroundings), surroundings);
}

export const SUBSTRATE_CONTROLLERS: Catalog = {
  selected: selectedControllers,
  watchesOf,
  async dispatchOf(name: ControllerName, settings, surroundings) {
    const controller = await controllerOf(name, settings, surroundings);
    return createDispatch(guardingSystemNamespace(controller, settings), surroundings);
  },
};
