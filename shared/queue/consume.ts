import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffMs, pause } from '../basics/backoff.ts';
import { within } from '../basics/within.ts';
import { type Health, recordHealth } from '../runtime/health.ts';
import { MESSAGE_MS } from '../runtime/outcome.ts';
import { byGroup, type Consumer, GRACE_MS, runGroup } from './batch.ts';
import { type Delivery, VISIBILITY_MS } from './queue.ts';

const LONG_POLL_MS = 20_000;
const RECEIVE_BACKOFF = { firstMs: 100, capMs: 5_000 };
/** A message that starts this long after its receive can still run, settle and be acknowledged while it is ours. */
const LATEST_START_MS = VISIBILITY_MS - MESSAGE_MS - 2 * GRACE_MS;

interface ConsumeOptions extends Consumer {
  /** How many groups run at once. */
  concurrency: number;
  signal: AbortSignal;
}

interface Consumption {
  /** Resolves after the signal aborts, once the work that was running has ended. Never rejects. */
  finished: Promise<void>;
  /** Whether the queue answers. */
  health(): Health;
}

/** Runs a queue's messages in this process. It receives no more than it can start at once. */
export function consume({ concurrency, signal, ...consumer }: ConsumeOptions): Consumption {
  const { controller, queue, telemetry } = consumer;
  const health = recordHealth(`queue ${controller}`, telemetry.log, 'the queue has not answered yet');
  const running = new Set<Promise<void>>();
  let onFreeSlot: (() => void) | undefined;

  async function work(group: Delivery[]): Promise<void> {
    const latestStart = Date.now() + LATEST_START_MS;
    // With no time, the rest of the group goes back to the queue unstarted.
    const nextDeadline = () => Date.now() + (Date.now() < latestStart ? MESSAGE_MS : 0);
    const { finished } = await runGroup(group, consumer, nextDeadline);
    await within(GRACE_MS, (limit) =>
      Promise.all(finished.map((delivery) => queue.acknowledge(delivery, limit))),
    ).catch((err: unknown) =>
      telemetry.log.warn('Could not acknowledge a message; it will run again', { controller, err }),
    );
  }

  function start(group: Delivery[]): void {
    const task = work(group).then(() => {
      running.delete(task);
      onFreeSlot?.();
    });
    running.add(task);
  }

  async function receiveUntilAborted(): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        // While in doubt, a short poll: readiness would otherwise wait for a long one to end.
        const waitMs = health.read().ok ? LONG_POLL_MS : 0;
        const deliveries = await queue.receive({ max: concurrency - running.size, waitMs }, signal);
        health.progressed();
        failures = 0;
        for (const group of byGroup(deliveries)) start(group);
      } catch (error) {
        health.failed(error);
        await pause(backoffMs(++failures, RECEIVE_BACKOFF), signal);
      }
      if (running.size >= concurrency) {
        await new Promise<void>((resolve) => {
          onFreeSlot = resolve;
        });
      }
      // A backlog in memory that needs no I/O would otherwise starve sockets and timers.
      await nextTurn();
    }
    await Promise.all(running);
  }

  return { finished: receiveUntilAborted(), health: health.read };
}
