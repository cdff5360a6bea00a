import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Environment } from '../basics/environment.ts';
import { within } from '../basics/within.ts';
import { leaseNameOf } from '../config/groups/election.ts';
import { type Settings, settingError } from '../config/settings.ts';
import type { KubeClient } from '../kube/client.ts';
import { leaseLock } from '../kube/lease.ts';
import { describeKey } from '../kube/object.ts';
import type { Surroundings } from '../runtime/dispatch.ts';
import { type Duties, whileLeader } from '../runtime/leader.ts';
import { NO_TRACER } from '../telemetry/telemetry.ts';
import { connect } from './cluster.ts';

/** Checks what the duties need, and gives their start. Under an election it is started once for each term. */
export type Prepare = (surroundings: Surroundings) => Promise<() => Duties>;

/** Longer than any caller allows, so that it never decides. */
const CALL_MS = 60_000;

/** The same duties, run only while this process holds the Lease. */
export function elected(prepare: Prepare, settings: Settings, env: Environment): Prepare {
  const {
    leaderElectLeaseDuration: durationMs,
    leaderElectRenewDeadline: renewDeadlineMs,
    leaderElectRetryPeriod: retryMs,
  } = settings;
  if (renewDeadlineMs >= durationMs)
    throw settingError('leaderElectRenewDeadline', 'must be shorter than --leader-elect-lease-duration');
  if (retryMs === 0 || retryMs > renewDeadlineMs / 2)
    throw settingError('leaderElectRetryPeriod', 'must be above 0 and at most half the renew deadline');

  return async (surroundings) => {
    // A client of its own, so that a renewal never waits its turn under --kube-api-qps behind reconciles.
    const { kube } = await connect({ ...settings, kubeApiQps: 0 }, env, {
      ...surroundings,
      tracer: NO_TRACER,
    });
    const name = leaseNameOf(settings);
    const identity = `${hostname()}_${randomUUID()}`;
    const lock = leaseLock({ kube, name, identity, durationMs, elapsed: () => performance.now() });
    const log = surroundings.log.with({ lease: describeKey(name), identity });

    let currentTerm: AbortSignal | undefined;
    const startDuties = await prepare({
      ...surroundings,
      kube: fenced(surroundings.kube, () => currentTerm),
    });
    const start = (term: AbortSignal): Duties => {
      currentTerm = term;
      const duties = startDuties();
      // The next leader reports the pools, and our counts would stand beside its own for ever.
      return { ...duties, stop: () => duties.stop().finally(() => surroundings.metrics.pools?.clear()) };
    };
    return () => whileLeader({ lock, renewDeadlineMs, retryMs, log, start });
  };
}

/**
 * Stopping lets a running reconcile finish, which may take longer than a lost Lease lasts. This cuts off its
 * writes when the term ends, and with `get` the fresh read that any removal from ateapi must follow.
 */
function fenced(kube: KubeClient, term: () => AbortSignal | undefined): KubeClient {
  const inTerm = <T>(call: (client: KubeClient) => Promise<T>) =>
    within(CALL_MS, (signal) => call(kube.until(signal)), term());
  return {
    ...kube,
    get: (...args) => inTerm((client) => client.get(...args)),
    apply: (...args) => inTerm((client) => client.apply(...args)),
    patch: (...args) => inTerm((client) => client.patch(...args)),
    create: (...args) => inTerm((client) => client.create(...args)),
    delete: (...args) => inTerm((client) => client.delete(...args)),
    until: (signal) => fenced(kube.until(signal), term),
  };
}
