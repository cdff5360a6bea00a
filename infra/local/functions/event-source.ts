import { DeleteMessageBatchCommand, ReceiveMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { messageOf } from '../../../shared/basics/describe.ts';
import type { Logs } from '../logs.ts';
import { startLoop } from '../loop.ts';
import { type Stoppable, together } from '../teardown.ts';
import { acknowledgedBy, sqsEvent } from './events.ts';
import type { LocalFunction } from './function.ts';

export interface Batching {
  /** Messages in one invocation, from 1 to 10. */
  batchSize?: number;
  /** Invocations at once. */
  concurrency?: number;
}

interface EventSourceOptions extends Batching {
  client: SQSClient;
  queueUrl: string;
  target: Pick<LocalFunction, 'name' | 'invoke'>;
  logs: Logs;
  /** Told of each message just before the function is. */
  onDelivery?: (body: string) => void;
}

const POLL_SECONDS = 1;
const FAILED_POLL_PAUSE_MS = 500;

/**
 * Feeds a queue to a function as Lambda's event source mapping does. It deletes what the function
 * acknowledges; all else comes back when its visibility runs out.
 */
export function startEventSource(options: EventSourceOptions): Stoppable {
  const { client, queueUrl: QueueUrl, target, logs, onDelivery, batchSize = 1, concurrency = 2 } = options;
  const onError = (error: unknown) => logs.add(target.name, `Delivery failed: ${messageOf(error)}`);

  // A poll is never aborted: the server would still take the next message for it, and hide it.
  async function deliverUntil(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const { Messages = [] } = await client.send(
        new ReceiveMessageCommand({
          QueueUrl,
          MaxNumberOfMessages: batchSize,
          WaitTimeSeconds: POLL_SECONDS,
          MessageSystemAttributeNames: ['All'],
        }),
      );
      if (Messages.length === 0) continue;
      for (const { Body = '' } of Messages) onDelivery?.(Body);
      const Entries = acknowledgedBy(await target.invoke(sqsEvent(QueueUrl, Messages)), Messages).map(
        ({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }),
      );
      if (Entries.length > 0) await client.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
    }
  }

  const pollers = Array.from({ length: concurrency }, () =>
    startLoop(deliverUntil, { pauseMs: FAILED_POLL_PAUSE_MS, onError }),
  );
  return together(pollers);
}
