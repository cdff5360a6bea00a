import { within } from '../basics/within.ts';
import type { Settings } from '../config/settings.ts';
import type { Context } from '../runtime/controller.ts';
import type { Surroundings } from '../runtime/dispatch.ts';
import { createLogger } from '../telemetry/logger.ts';
import { NO_METRICS } from '../telemetry/metrics.ts';
import { NO_TRACER, type Telemetry } from '../telemetry/telemetry.ts';
import type { Progress } from '../terminal/terminal.ts';

/** What every operator's command is given. */
export interface Request {
  /** The controller's own, so that the command sees what the controller does. */
  settings: Settings;
  /** From `-n`. It narrows the view, and unlike `--namespaces` changes no decision. */
  namespace?: string;
  /** Those that the settings select, without the cluster-wide ones under `-n`. */
  controllers: readonly string[];
  progress: Progress;
}

/** A controller's log would tell of writes that a command only previews. */
export const SILENCE: Telemetry = {
  log: createLogger({ write() {} }),
  metrics: NO_METRICS,
  tracer: NO_TRACER,
};

/** Absent for all. */
export function namespacesOf({ settings, namespace }: Request): readonly string[] | undefined {
  return namespace ? [namespace] : settings.namespaces;
}

/** ateapi is often out of an operator's reach, so a command leaves it out unless it is asked for. */
export function whyNoAteapi({
  ateapiClientCert,
  ateapiServiceAccount,
  controllers,
}: Settings): string | undefined {
  if (controllers) return controllers.includes('worker') ? undefined : '--controllers does not name worker';
  if (ateapiClientCert || ateapiServiceAccount) return undefined;
  return 'neither --ateapi-client-cert nor --ateapi-service-account is set';
}

/** Runs work that needs what a controller is given, and that has nobody to notify. */
export function inContext<T>(
  surroundings: Surroundings,
  ms: number,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const deadline = surroundings.now() + ms;
  return within(ms, (signal) =>
    work({ ...surroundings, kube: surroundings.kube.until(signal), signal, deadline, notify() {} }),
  );
}

export function byText<T>(textOf: (item: T) => string): (a: T, b: T) => number {
  return (a, b) => textOf(a).localeCompare(textOf(b), 'en');
}
