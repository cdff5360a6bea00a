import { pause } from '../../basics/backoff.ts';
import { messageOf } from '../../basics/describe.ts';
import { sameJson } from '../../basics/digest.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { describeStatus } from './describe.ts';
import type { Status } from './status.ts';

const SHORTEST_PAUSE_MS = 2000;
/** On a large cluster the pause grows with the read, so that a forgotten watch stays a small load. */
const PAUSE_PER_READ = 4;

/** Polls, because neither ateapi nor SQS can be watched. Goes on through failures, until nobody reads. */
export async function watchStatus(read: () => Promise<Status>, terminal: Terminal): Promise<void> {
  let shown: Status | string | undefined;
  for (;;) {
    const started = Date.now();
    const latest = await read().catch((error) => {
      if (shown === undefined) throw error;
      return messageOf(error);
    });
    terminal.settle();
    if (!sameJson(latest, shown)) {
      if (typeof latest === 'string') terminal.warn(latest);
      else if (await terminal.print(latest, describeStatus, { redraw: true }))
        latest.errors.forEach(terminal.warn);
      else return;
    }
    shown = latest;
    await pause(Math.max(SHORTEST_PAUSE_MS, (Date.now() - started) * PAUSE_PER_READ));
  }
}
