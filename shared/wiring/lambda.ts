import type { Environment } from '../basics/environment.ts';
import { readSettings, type Settings } from '../config/settings.ts';
import { type SqsHandler, sqsHandler } from '../queue/lambda.ts';
import type { Controller } from '../runtime/controller.ts';
import { createDispatch, type Surroundings } from '../runtime/dispatch.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { connect } from './cluster.ts';
import { sqsQueueOf } from './queues.ts';
import { functionTelemetry } from './telemetry.ts';

type ControllerFactory = (settings: Settings, surroundings: Surroundings) => Controller | Promise<Controller>;

/** One controller as a Lambda handler. A set-up that fails is tried again by the next invocation. */
export function controllerFunction(env: Environment, build: ControllerFactory): SqsHandler {
  const settings = readSettings(env);
  const started = functionTelemetry(settings, env);
  let handler: SqsHandler | undefined;

  async function setUp(telemetry: Telemetry): Promise<SqsHandler> {
    const surroundings = await connect(settings, env, telemetry);
    const controller = await build(settings, surroundings);
    const dispatch = createDispatch(controller, surroundings);
    const queue = sqsQueueOf(settings, controller.name);
    return sqsHandler({ controller: controller.name, queue, dispatch, telemetry });
  }

  return async (event, context) => {
    const { telemetry, invoke } = await started;
    return invoke(context, async () => {
      handler ??= await setUp(telemetry);
      return handler(event, context);
    });
  };
}
