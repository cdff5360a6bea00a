import type { Environment } from '../basics/environment.ts';
import type { Settings } from '../config/settings.ts';
import { emfMetrics } from '../telemetry/emf.ts';
import { type Metrics, NO_METRICS } from '../telemetry/metrics.ts';
import type { Otlp, OtlpOptions } from '../telemetry/otlp/start.ts';
import { createPoolRegister } from '../telemetry/pools.ts';
import { exportedSignals } from '../telemetry/signals.ts';
import { NO_TRACER, type Telemetry } from '../telemetry/telemetry.ts';
import { loggerOf } from './logging.ts';

const EXIT_FLUSH_MS = 3000;
/** Kept back from a function's flush, for returning its result. */
const RETURN_MS = 100;

/** For a command: pushes at intervals, and once more on `stop`. Metrics also go to `local`. */
export async function startTelemetry(
  settings: Settings,
  env: Environment,
  local: Metrics = NO_METRICS,
  logTo?: NodeJS.WritableStream,
): Promise<{ telemetry: Telemetry; stop(): Promise<void> }> {
  const { telemetry, pushers } = await assemble(settings, env, 'process', local, logTo);
  const timers = pushers.map(({ push, intervalMs }) => setInterval(() => push(), intervalMs).unref());
  return {
    telemetry,
    async stop() {
      for (const timer of timers) clearInterval(timer);
      await Promise.all(pushers.map(({ close }) => close(EXIT_FLUSH_MS)));
    },
  };
}

interface FunctionTelemetry {
  telemetry: Telemetry;
  /** Runs one invocation, and flushes before it returns or throws. */
  invoke<T>(context: { getRemainingTimeInMillis(): number }, work: () => T | Promise<T>): Promise<T>;
}

/** For a function, in which no timer runs between invocations. */
export async function functionTelemetry(settings: Settings, env: Environment): Promise<FunctionTelemetry> {
  const write = (line: string) => process.stdout.write(line);
  const emf = env.AWS_LAMBDA_FUNCTION_NAME
    ? emfMetrics({ service: settings.metricsService, write, now: Date.now })
    : undefined;
  const { telemetry, pushers } = await assemble(settings, env, 'function', emf ?? NO_METRICS);
  return {
    telemetry,
    async invoke(context, work) {
      try {
        return await work();
      } finally {
        emf?.flush();
        await Promise.all(pushers.map(({ push }) => push(context.getRemainingTimeInMillis() - RETURN_MS)));
        // The pool's next change may go to another instance, so this one reports only what it has just read.
        telemetry.metrics.pools?.clear();
      }
    },
  };
}

async function assemble(
  settings: Settings,
  env: Environment,
  host: OtlpOptions['host'],
  local: Metrics,
  logTo?: NodeJS.WritableStream,
) {
  let otlp: Otlp = { pushers: [] };
  const log = loggerOf(settings, logTo, () => otlp.traces?.ambient());
  const pools = local.pools ?? createPoolRegister();
  const signals = exportedSignals(env, log);
  if (signals.length > 0) {
    const { startOtlp } = await import('../telemetry/otlp/start.ts');
    otlp = await startOtlp({ signals, env, host, pools, log, now: Date.now });
  }
  const metrics: Metrics = {
    record(name, labels, value) {
      local.record(name, labels, value);
      otlp.metrics?.record(name, labels, value);
    },
    pools: otlp.metrics ? pools : local.pools,
  };
  return { telemetry: { log, metrics, tracer: otlp.traces?.tracer ?? NO_TRACER }, pushers: otlp.pushers };
}
