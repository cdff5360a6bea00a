import type { Hono } from 'hono';
import type { Environment } from '../basics/environment.ts';
import { version } from '../basics/version.ts';
import { checking, type Settings } from '../config/settings.ts';
import { type Listener, listen } from '../http/listen.ts';
import { metricsApp, probesApp } from '../http/probes.ts';
import { prometheusMetrics } from '../telemetry/prometheus.ts';
import { connect } from './cluster.ts';
import type { Duties } from './duties.ts';
import { elected, type Prepare } from './election.ts';
import { startTelemetry } from './telemetry.ts';

/**
 * What every long-running command shares: telemetry, the cluster, the probes, and a clean stop on a signal.
 * The duties are prepared first, so nothing is written before everything is known good.
 */
export async function runDaemon(settings: Settings, env: Environment, prepareDuties: Prepare): Promise<void> {
  const prepare = settings.leaderElect ? elected(prepareDuties, settings, env) : prepareDuties;
  const stopSignal = new Promise<string>((resolve) =>
    process.once('SIGTERM', resolve).once('SIGINT', resolve),
  );
  const metrics = prometheusMetrics();
  const { telemetry, stop: stopTelemetry } = await startTelemetry(settings, env, metrics);
  const { log } = telemetry;
  const start = await prepare(await connect(settings, env, telemetry));

  async function serve(
    name: 'healthProbeBindAddress' | 'metricsBindAddress',
    app: Hono,
  ): Promise<Listener | undefined> {
    const address = settings[name];
    return address && checking(name, () => listen(app, address));
  }

  let duties: Duties | undefined;
  const health = () => duties?.health() ?? [{ name: 'process', ok: false, cause: 'starting' }];
  const probes = await serve('healthProbeBindAddress', probesApp(health));
  const scrapes = await serve('metricsBindAddress', metricsApp(metrics));
  duties = start();
  log.info('started', { version, probes: probes?.address, metrics: scrapes?.address });

  log.info('stopping', { signal: await stopSignal });
  await duties.stop();
  await Promise.all([probes?.close(), scrapes?.close(), stopTelemetry()]);
  log.info('stopped');
}
