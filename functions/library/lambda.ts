import { queuedAmong } from '../../shared/config/groups/http.ts';
import { readSettings } from '../../shared/config/settings.ts';
import type { SqsHandler } from '../../shared/queue/lambda.ts';
import type { Controller } from '../../shared/runtime/controller.ts';
import { catalogOf } from '../../shared/wiring/catalog.ts';
import { controllerFunction } from '../../shared/wiring/lambda.ts';
import { enqueueSweeps } from '../../shared/wiring/scheduled.ts';

/** The Lambda handler for one controller's queue. Its settings are the function's `ATE_` variables. */
export function lambdaHandler(controller: Controller): SqsHandler {
  // The selection is the sweep's to make, and may name controllers that this function does not know.
  const env = { ...process.env, ATE_CONTROLLERS: undefined, ATE_DELIVERY: undefined };
  return controllerFunction(env, () => controller);
}

/** The Lambda handler for a schedule. It asks each controller behind SQS for a sweep, and needs only their queues. */
export function sweepHandler(controllers: readonly Controller[]): () => Promise<void> {
  const settings = readSettings(
    process.env,
    {},
    controllers.map(({ name }) => name),
  );
  const queued = queuedAmong(catalogOf(controllers).selected(settings), settings);
  return () => enqueueSweeps(settings, { scheduled: true }, queued);
}
