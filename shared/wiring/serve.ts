import type { Environment } from '../basics/environment.ts';
import { deliveryOf } from '../config/groups/http.ts';
import { checking, flagOf, type Settings, settingError } from '../config/settings.ts';
import { type BindAddress, bindAddress } from '../config/values.ts';
import { webhookApp } from '../http/app.ts';
import { listen } from '../http/listen.ts';
import { probesApp } from '../http/probes.ts';
import { createMemoryQueue } from '../queue/memory.ts';
import { checkedAccessOf } from './access.ts';
import type { Catalog } from './catalog.ts';
import { runDaemon } from './daemon.ts';
import { type Duties, startDuties } from './duties.ts';
import { sqsQueueOf } from './queues.ts';

/** Takes events and runs reconciles over HTTP, until a signal. */
export async function runServing(given: Settings, catalog: Catalog, env: Environment): Promise<void> {
  const address = listenAddressOf(given);
  const access = await checkedAccessOf(given, 'by serve');
  const controllers = catalog.selected(given);
  const fallback = given.queueUrlPrefix ? 'sqs' : 'in-process';
  const queued = controllers.filter((name) => deliveryOf(given, name, fallback) === 'sqs');
  const queues = controllers.map((controller) => ({
    controller,
    queue: queued.includes(controller) ? sqsQueueOf(given, controller) : createMemoryQueue(),
  }));

  // Platforms set PORT to 8080, which is also the default for metrics.
  const displaced = (['healthProbeBindAddress', 'metricsBindAddress'] as const).filter((name) =>
    clash(given[name], address),
  );
  // A process that may be frozen or scaled to zero can keep no schedule.
  const settings: Settings = { ...given, sweepInterval: 0 };
  for (const name of displaced) settings[name] = undefined;

  await runDaemon(settings, env, async (surroundings) => {
    const { log, namespaces, now } = surroundings;
    const routes = await Promise.all(
      queues.map(async (route) => ({
        ...route,
        dispatch: await catalog.dispatchOf(route.controller, settings, surroundings),
      })),
    );
    let duties: Duties | undefined;
    // Anyone may reach this port, so the causes stay on the probes' own.
    const health = () =>
      duties?.health().map(({ cause: _cause, ...part }) => part) ?? [{ name: 'process', ok: false }];
    const app = webhookApp({
      access,
      controllers: controllers.map((name) => catalog.watchesOf(name, settings)),
      namespaces,
      senders: new Map(routes.map(({ controller, queue }) => [controller, queue])),
      dispatches: new Map(routes.map(({ controller, dispatch }) => [controller, dispatch])),
      telemetry: surroundings,
      now,
    }).route('/', probesApp(health));
    const listener = await checking('listenAddress', () => listen(app, address));
    log.info('listening', { listen: listener.address });
    for (const name of displaced) log.info(`${flagOf(name)} is off, as serve listens on its port`);

    return () => {
      const inMemory = routes.filter(({ controller }) => !queued.includes(controller));
      const consuming = startDuties(inMemory, settings, surroundings);
      duties = consuming;
      return { ...consuming, stop: () => listener.close().then(() => consuming.stop()) };
    };
  });
}

function listenAddressOf({ listenAddress }: Settings): BindAddress {
  const { data } = bindAddress.safeParse(listenAddress.replace(/^[1-9]\d*$/, ':$&'));
  if (!data)
    throw settingError('listenAddress', 'must be HOST:PORT, :PORT or PORT; without it, PORT is read');
  return data;
}

function clash(one: BindAddress | undefined, other: BindAddress): boolean {
  return one?.port === other.port && other.port !== 0;
}
