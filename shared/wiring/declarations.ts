// Apart from controllers.ts, whose lazy import would put ateapi's client in the webhook's bundle.
import type { ControllerName } from '../config/controller-names.ts';
import type { Settings } from '../config/settings.ts';
import { egressTrustController } from '../controllers/egress-trust/controller.ts';
import { networkPolicyController } from '../controllers/networkpolicy/controller.ts';
import { sandboxConfigController } from '../controllers/sandboxconfig/controller.ts';
import { WORKER_WATCHES } from '../controllers/worker/controller.ts';
import { workerPoolController } from '../controllers/workerpool/controller.ts';
import type { Controller } from '../runtime/controller.ts';
import { substrateOf } from './substrate.ts';

/** The controllers that need no ateapi. */
export const CLUSTER_ONLY = {
  workerpool: workerPoolController,
  networkpolicy: networkPolicyController,
  'egress-trust': egressTrustController,
  sandboxconfig: sandboxConfigController,
};

/** For a relay or a webhook, which must not need ateapi's settings. */
export function watchesOf(name: ControllerName, settings: Settings): Pick<Controller, 'name' | 'watches'> {
  return name === 'worker' ? { name, watches: WORKER_WATCHES } : CLUSTER_ONLY[name](substrateOf(settings));
}
