import { backoffMs, pause } from '../basics/backoff.ts';
import { messageOf } from '../basics/describe.ts';
import { within } from '../basics/within.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Kind } from '../kube/object.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Engine, Start } from './engine.ts';
import type { Health } from './health.ts';
import { describeMissing, requiredKinds, servesKind } from './served.ts';

/** Between passes: short after a change, as one CRD often follows another. */
const PACE = { firstMs: 200, capMs: 5_000 };
const DISCOVERY_MS = 5_000;

interface Supervised extends Start {
  name: string;
  /** The operator asked for it by name, so its idling is a fault. */
  demanded: boolean;
}

interface SupervisorOptions {
  engine: Engine;
  controllers: readonly Supervised[];
  kube: KubeClient;
  log: Logger;
  signal: AbortSignal;
}

interface Supervisor {
  /** Has discovery asked again about a kind, which is otherwise taken to stay once it is served. */
  doubt(kind: Kind): void;
  /** One part for each controller. */
  health(): Health[];
  /** Resolves after the signal aborts, once every controller has stopped. Never rejects. */
  finished: Promise<void>;
}

/**
 * Runs each controller while the cluster serves the kinds that it needs, and each optional watch while it
 * serves that kind. Restarts a controller that crashed. When discovery fails, its last answer stands.
 */
export function supervise({ engine, controllers, kube, log, signal }: SupervisorOptions): Supervisor {
  const kinds = new Set(controllers.flatMap(({ watches }) => watches.map(({ kind }) => kind)));
  const served = new Map<Kind, boolean>();
  const unanswered = new Map<Kind, string>();
  const unsettled = new Set(kinds);
  const parts = new Map<string, Health>();
  let resting = new AbortController();
  let quietPasses = 0;

  async function ask(kind: Kind): Promise<void> {
    unsettled.delete(kind);
    try {
      const answer = await within(DISCOVERY_MS, (limit) => servesKind(kube.until(limit), kind), signal);
      if (answer !== served.get(kind)) quietPasses = 0;
      served.set(kind, answer);
      unanswered.delete(kind);
      if (answer) return;
    } catch (error) {
      unanswered.set(kind, `discovery of ${kind.plural} failed: ${messageOf(error)}`);
    }
    unsettled.add(kind);
  }

  function steer({ name, demanded, watches, loops }: Supervised): Pick<Health, 'ok' | 'cause'> {
    const needed = requiredKinds(watches);
    const missing = needed.filter((kind) => served.get(kind) === false);
    if (missing.length > 0) {
      void engine.stop(name);
      return { ok: !demanded, cause: `idle: ${describeMissing(missing)}` };
    }
    const unknown = needed.find((kind) => !served.has(kind));
    if (unknown) return { ok: false, cause: unanswered.get(unknown) };

    const possible = watches.filter(({ kind }) => served.get(kind));
    const impossible = watches.filter((watch) => !possible.includes(watch));
    engine.start(name, { watches: possible, loops });
    if (!engine.isRunning(name)) return { ok: false, cause: engine.failureOf(name) };
    engine.stopWatches(name, impossible);
    engine.startWatches(name, possible);
    const without = impossible.map(({ kind }) => unanswered.get(kind) ?? describeMissing([kind]));
    return { ok: true, cause: without.length > 0 ? `running, but ${without.join('; ')}` : undefined };
  }

  function report(controller: string, { ok, cause }: Pick<Health, 'ok' | 'cause'>): void {
    const before = parts.get(controller);
    // Progress is an answer from discovery, so that liveness never restarts a process for a missing API.
    const lastProgress = unanswered.size === 0 ? Date.now() : before?.lastProgress;
    parts.set(controller, { name: `controller ${controller}`, ok, cause, lastProgress });
    if (cause === before?.cause) return;
    const message = engine.isRunning(controller) ? 'controller running' : 'controller not running';
    log[ok ? 'info' : 'warn'](message, { controller, cause });
  }

  async function run(): Promise<void> {
    const wake = () => resting.abort();
    signal.addEventListener('abort', wake);
    while (!signal.aborted) {
      resting = new AbortController();
      await Promise.all([...unsettled].map(ask));
      if (signal.aborted) break;
      for (const controller of controllers) report(controller.name, steer(controller));
      await pause(backoffMs(++quietPasses, PACE), resting.signal);
    }
    await Promise.all(controllers.map(({ name }) => engine.stop(name)));
  }

  function healthOf({ name }: Supervised): Health {
    const starting = { name: `controller ${name}`, ok: false, cause: 'discovery has not answered yet' };
    const part = parts.get(name) ?? starting;
    const failure = engine.failureOf(name);
    return failure && !part.cause?.startsWith('idle') ? { ...part, ok: false, cause: failure } : part;
  }

  return {
    doubt(kind) {
      unsettled.add(kind);
      resting.abort();
    },
    health: () => controllers.map(healthOf),
    finished: run(),
  };
}
