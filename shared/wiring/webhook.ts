import type { Hono } from 'hono';
import { selectedControllers } from '../config/controller-names.ts';
import { queuedAmong } from '../config/groups/http.ts';
import type { Settings } from '../config/settings.ts';
import { webhookApp } from '../http/app.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { accessOf } from './access.ts';
import { watchesOf } from './declarations.ts';
import { sqsQueueOf } from './queues.ts';

/** /events alone, for the controllers behind SQS. It needs neither the cluster nor ateapi. */
export function enqueuingApp(settings: Settings, telemetry: Telemetry): Hono {
  const queued = queuedAmong(selectedControllers(settings), settings);
  return webhookApp({
    access: accessOf(settings, 'to take webhooks'),
    controllers: queued.map((name) => watchesOf(name, settings)),
    namespaces: settings.namespaces,
    senders: new Map(queued.map((name) => [name, sqsQueueOf(settings, name)])),
    telemetry,
    now: Date.now,
  });
}
