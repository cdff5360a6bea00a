import type { Environment } from '../basics/environment.ts';
import { type DeliveryName, deliveryOf } from '../config/groups/http.ts';
import { required, type Settings } from '../config/settings.ts';
import { createRemote, type Remote } from '../http/remote.ts';
import { createMemoryQueue } from '../queue/memory.ts';
import type { Surroundings } from '../runtime/dispatch.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { checkedAccessOf } from './access.ts';
import type { Catalog } from './catalog.ts';
import { runDaemon } from './daemon.ts';
import { type Route, startDuties } from './duties.ts';
import { sqsQueueOf } from './queues.ts';

type RouteBuilder = (surroundings: Surroundings) => Promise<Route>;

/** Each checks its own settings first, so that a missing one is reported whatever state the cluster is in. */
const ROUTES: Record<
  DeliveryName,
  (controller: string, settings: Settings, catalog: Catalog) => Promise<RouteBuilder>
> = {
  'in-process': async (controller, settings, catalog) => async (surroundings) => ({
    controller,
    queue: createMemoryQueue(),
    dispatch: await catalog.dispatchOf(controller, settings, surroundings),
  }),
  async sqs(controller, settings) {
    const queue = sqsQueueOf(settings, controller);
    return async () => ({ controller, queue });
  },
  async http(controller, settings) {
    const remote = await remoteOf(controller, settings);
    return async (surroundings) => ({ controller, queue: createMemoryQueue(), ...remote(surroundings) });
  },
};

/** The delivery that the settings point to, if they point to one outside this process. */
export function configuredDelivery({ queueUrlPrefix, reconcileUrl }: Settings): DeliveryName | undefined {
  if (queueUrlPrefix) return 'sqs';
  return reconcileUrl ? 'http' : undefined;
}

export async function remoteOf(
  controller: string,
  settings: Settings,
): Promise<(telemetry: Telemetry) => Remote> {
  const purpose = `to deliver ${controller} by http`;
  const url = required(settings, 'reconcileUrl', purpose);
  const access = await checkedAccessOf(settings, purpose);
  return (telemetry) => createRemote({ controller, url, access, telemetry, now: Date.now });
}

/** Watches the cluster, and hands each controller's messages to its delivery. */
export async function runWatching(
  settings: Settings,
  catalog: Catalog,
  env: Environment,
  fallback: DeliveryName,
) {
  const builders = await Promise.all(
    catalog.selected(settings).map(async (name) => ({
      watches: catalog.watchesOf(name, settings).watches,
      build: await ROUTES[deliveryOf(settings, name, fallback)](name, settings, catalog),
    })),
  );
  await runDaemon(settings, env, async (surroundings) => {
    const routes = await Promise.all(
      builders.map(async ({ watches, build }) => ({ ...(await build(surroundings)), watches })),
    );
    return () => startDuties(routes, settings, surroundings);
  });
}
