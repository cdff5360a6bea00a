import { setMaxListeners } from 'node:events';
import { messageOf } from '../basics/describe.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Watch } from './controller.ts';
import type { Health } from './health.ts';

/** Work that goes on until its signal aborts. Rejecting is a crash. */
export interface Loop {
  finished: Promise<void>;
  health?(): Health;
}

/** One controller's hold on watches that it may share with others. */
export interface WatchSet {
  /** Replaces the set. A watch that stays in it is not disturbed. */
  set(watches: readonly Watch[]): void;
  close(): Promise<void>;
}

export interface Start {
  watches: readonly Watch[];
  loops(signal: AbortSignal): Loop[];
}

/** Starts and stops named controllers while the process runs. It restarts nothing: that is its caller's choice. */
export interface Engine {
  /** Neither blocks nor throws, and does nothing if the controller runs. One that fails to start is not running. */
  start(name: string, start: Start): void;
  /** Resolves once the work under way has ended. Safe to repeat, and for an unknown name. */
  stop(name: string): Promise<void>;
  /** Started, and neither stopped nor crashed. */
  isRunning(name: string): boolean;
  /** The first failure since it was last started. */
  failureOf(name: string): string | undefined;
  /** These three throw unless the controller runs. A watch is known by its identity, and runs once. */
  startWatches(name: string, watches: readonly Watch[]): void;
  stopWatches(name: string, watches: readonly Watch[]): void;
  watchesOf(name: string): readonly Watch[];
  /** Of the loops of the controllers that run. */
  health(): Health[];
}

interface Run {
  stopping: AbortController;
  watchSet?: WatchSet;
  watches: readonly Watch[];
  loops: Loop[];
}

export function createEngine(openWatches: (controller: string) => WatchSet, log: Logger): Engine {
  const runs = new Map<string, Run>();
  const failures = new Map<string, string>();
  const endings = new Map<string, Promise<unknown>>();

  function running(name: string): Run {
    const run = runs.get(name);
    if (!run) throw new Error(`the controller ${name} is not running`);
    return run;
  }

  function setWatches(name: string, watches: readonly Watch[]): void {
    const run = running(name);
    const next = [...new Set(watches)];
    if (next.length > 0) run.watchSet ??= openWatches(name);
    run.watchSet?.set(next);
    run.watches = next;
  }

  async function stop(name: string): Promise<void> {
    const run = runs.get(name);
    if (run) {
      runs.delete(name);
      run.stopping.abort();
      const parts = [endings.get(name), run.watchSet?.close(), ...run.loops.map(({ finished }) => finished)];
      // The results are dropped, or each ending would hold on to all those before it.
      endings.set(
        name,
        Promise.allSettled(parts).then(() => undefined),
      );
    }
    await endings.get(name);
  }

  function crash(name: string, run: Run, err: unknown): void {
    // A run that has ended already has its cause, and must not take its successor down.
    if (runs.get(name) !== run) return;
    log.error('controller failed', { controller: name, err });
    failures.set(name, messageOf(err));
    void stop(name);
  }

  return {
    start(name, { watches, loops }) {
      if (runs.has(name)) return;
      const run: Run = { stopping: new AbortController(), watches: [], loops: [] };
      setMaxListeners(0, run.stopping.signal);
      runs.set(name, run);
      failures.delete(name);
      try {
        run.loops = loops(run.stopping.signal);
        for (const { finished } of run.loops) finished.catch((error: unknown) => crash(name, run, error));
        setWatches(name, watches);
      } catch (error) {
        crash(name, run, error);
      }
    },
    stop,
    isRunning: (name) => runs.has(name),
    failureOf: (name) => failures.get(name),
    startWatches(name, watches) {
      setWatches(name, [...running(name).watches, ...watches]);
    },
    stopWatches(name, watches) {
      const kept = running(name).watches.filter((watch) => !watches.includes(watch));
      setWatches(name, kept);
    },
    watchesOf: (name) => running(name).watches,
    health: () => [...runs.values()].flatMap(({ loops }) => loops.flatMap((loop) => loop.health?.() ?? [])),
  };
}
