import type { Hono } from 'hono';
import { type ControllerName, selectedControllers } from '../config/controller-names.ts';
import { queuedAmong } from '../config/groups/http.ts';
import type { Settings } from '../config/settings.ts';
import { egressTrustController } from '../controllers/egress-trust/controller.ts';
import { networkPolicyController } from '../controllers/networkpolicy/controller.ts';
import { sandboxConfigController } from '../controllers/sandboxconfig/controller.ts';
import { WORKER_WATCHES } from '../controllers/worker/controller.ts';
import { workerPoolController } from '../controllers/workerpool/controller.ts';
import { webhookApp } from '../http/app.ts';
import type { Controller } from '../runtime/controller.ts';
import type { Substrate } from '../substrate/substrate.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { accessOf } from './access.ts';
import { sqsQueueOf } from './queues.ts';
import { substrateOf } from './substrate.ts';

/** Not taken from the controllers' wiring, whose lazy import would put ateapi's client in this bundle. */
const DECLARATIONS: Record<ControllerName, (substrate: Substrate) => Pick<Controller, 'watches'>> = {
  workerpool: workerPoolController,
  networkpolicy: networkPolicyController,
  'egress-trust': egressTrustController,
  sandboxconfig: sandboxConfigController,
  worker: () => ({ watches: WORKER_WATCHES }),
};

/** /events alone, for the controllers behind SQS. It needs neither the cluster nor ateapi. */
export function enqueuingApp(settings: Settings, telemetry: Telemetry): Hono {
  const queued = queuedAmong(selectedControllers(settings), settings);
  return webhookApp({
    access: accessOf(settings, 'to take webhooks'),
    controllers: queued.map((name) => ({ name, watches: DECLARATIONS[name](substrateOf(settings)).watches })),
    namespaces: settings.namespaces,
    senders: new Map(queued.map((name) => [name, sqsQueueOf(settings, name)])),
    telemetry,
    now: Date.now,
  });
}
