import { type Backoff, backoffMs, pause } from '../basics/backoff.ts';
import { Failure } from '../runtime/failure.ts';

interface Page<Item> {
  items: Item[];
  nextPageToken: string;
}

const PAGE_ATTEMPTS = 4;
const PAGE_BACKOFF: Backoff = { firstMs: 200, capMs: 2000 };

/** Follows tokens to the end, through empty pages too. It throws rather than end early. */
export async function* pages<Item>(
  read: (pageToken: string) => Promise<Page<Item>>,
  signal: AbortSignal,
  remainingMs: () => number,
): AsyncIterable<Item[]> {
  async function readWithRetries(pageToken: string): Promise<Page<Item>> {
    for (let attempt = 1; ; attempt += 1) {
      try {
        return await read(pageToken);
      } catch (error) {
        const delay = backoffMs(attempt, PAGE_BACKOFF);
        const isRefusal = error instanceof Failure && error.remedy === 'blocked';
        if (attempt === PAGE_ATTEMPTS || isRefusal || delay >= remainingMs()) throw error;
        await pause(delay, signal);
        if (signal.aborted) throw error;
      }
    }
  }

  let pageToken = '';
  do {
    const page = await readWithRetries(pageToken);
    if (page.items.length > 0) yield page.items;
    pageToken = page.nextPageToken;
  } while (pageToken);
}
