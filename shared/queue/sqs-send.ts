import { randomUUID } from 'node:crypto';
import type { SendMessageBatchRequestEntry, SendMessageBatchResult } from '@aws-sdk/client-sqs';
import { backoffMs, pause } from '../basics/backoff.ts';
import { messageOf } from '../basics/describe.ts';
import { groupOf, type Message } from '../runtime/message.ts';
import type { SendFailure } from './queue.ts';

const BATCH_SIZE = 10;
const BATCHES_IN_FLIGHT = 8;
const ATTEMPTS = 3;
const RESEND_BACKOFF = { firstMs: 50, capMs: 500 };

type SendBatch = (entries: SendMessageBatchRequestEntry[]) => Promise<SendMessageBatchResult>;

/** Once a whole call fails, the batches not yet begun fail with it rather than each waiting in turn. */
export async function sendInBatches(
  messages: readonly Message[],
  sendBatch: SendBatch,
  signal: AbortSignal,
): Promise<SendFailure[]> {
  const failures: SendFailure[] = [];
  let next = 0;
  let outage: string | undefined;

  async function sendOneBatch(batch: readonly Message[]): Promise<void> {
    let unsent = batch.map((message, index) => ({ message, entry: entryFor(message, index), cause: '' }));
    for (let attempt = 1; unsent.length > 0 && attempt <= ATTEMPTS && !outage; attempt++) {
      if (attempt > 1) await pause(backoffMs(attempt - 1, RESEND_BACKOFF), signal);
      try {
        const { Successful = [], Failed = [] } = await sendBatch(unsent.map(({ entry }) => entry));
        unsent = unsent.flatMap((item) => {
          if (Successful.some(({ Id }) => Id === item.entry.Id)) return [];
          const failed = Failed.find(({ Id }) => Id === item.entry.Id);
          const cause = failed ? `${failed.Code}: ${failed.Message}` : 'SQS did not confirm the message';
          if (!failed?.SenderFault) return [{ ...item, cause }];
          failures.push({ message: item.message, cause });
          return [];
        });
      } catch (error) {
        outage = messageOf(error);
      }
    }
    failures.push(...unsent.map(({ message, cause }) => ({ message, cause: outage ?? cause })));
  }

  async function work(): Promise<void> {
    while (next < messages.length) {
      next += BATCH_SIZE;
      await sendOneBatch(messages.slice(next - BATCH_SIZE, next));
    }
  }

  await Promise.all(Array.from({ length: BATCHES_IN_FLIGHT }, work));
  return failures;
}

function entryFor(message: Message, index: number): SendMessageBatchRequestEntry {
  return {
    Id: String(index),
    MessageBody: JSON.stringify(message),
    MessageGroupId: groupOf(message),
    // Never derived from the body: SQS would drop the key's next event for five minutes.
    MessageDeduplicationId: randomUUID(),
  };
}
