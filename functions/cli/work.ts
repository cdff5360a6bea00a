import { queuedAmong } from '../../shared/config/groups/http.ts';
import { type Settings, settingError } from '../../shared/config/settings.ts';
import type { Catalog } from '../../shared/wiring/catalog.ts';
import { runDaemon } from '../../shared/wiring/daemon.ts';
import { startDuties } from '../../shared/wiring/duties.ts';
import { sqsQueueOf } from '../../shared/wiring/queues.ts';

export function work(settings: Settings, catalog: Catalog): Promise<void> {
  const queued = queuedAmong(catalog.selected(settings), settings).map((controller) => ({
    controller,
    queue: sqsQueueOf(settings, controller),
  }));
  if (queued.length === 0) throw settingError('delivery', 'sends no selected controller through SQS');
  return runDaemon(settings, process.env, async (surroundings) => {
    const routes = await Promise.all(
      queued.map(async (route) => ({
        ...route,
        dispatch: await catalog.dispatchOf(route.controller, settings, surroundings),
      })),
    );
    return () => startDuties(routes, settings, surroundings);
  });
}
