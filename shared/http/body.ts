import { readAtMost } from '../basics/read-at-most.ts';

/** Undefined once it passes the limit. The rest is left unread, since a cancel would cut off the refusal. */
export function bodyOfAtMost(
  maxBytes: number,
  body: ReadableStream<Uint8Array> | null,
): Promise<Buffer | undefined> {
  return readAtMost(maxBytes, body?.values({ preventCancel: true }) ?? []);
}
