import { type ControllerName, selectedControllers } from '../config/controller-names.ts';
import type { Settings } from '../config/settings.ts';
import type { Ateapi } from '../controllers/worker/ateapi.ts';
import { workerController } from '../controllers/worker/controller.ts';
import type { Controller } from '../runtime/controller.ts';
import { createDispatch, type Surroundings } from '../runtime/dispatch.ts';
import type { Dispatch } from '../runtime/outcome.ts';
import type { Catalog } from './catalog.ts';
import { CLUSTER_ONLY, watchesOf } from './declarations.ts';
import { renderingSubstrateOf, substrateOf } from './substrate.ts';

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

export const SUBSTRATE_CONTROLLERS: Catalog = { selected: selectedControllers, watchesOf, dispatchOf };
