import { pause } from '../basics/backoff.ts';
import { sweepMessage } from '../runtime/message.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Sender } from './queue.ts';

/** Asks for a sweep after each interval, until the signal aborts. One that is not sent waits for the next. */
export async function sweepEvery(
  intervalMs: number,
  {
    controller,
    sender,
    log,
    signal,
  }: { controller: string; sender: Sender; log: Logger; signal: AbortSignal },
): Promise<void> {
  while (intervalMs > 0) {
    await pause(intervalMs, signal);
    if (signal.aborted) return;
    const [failure] = await sender.send([sweepMessage(controller, { scheduled: true })], signal);
    if (failure && !signal.aborted) log.warn('could not ask for a sweep', { controller, err: failure.cause });
  }
}
