import * as z from 'zod';
import { isRecord } from '../basics/digest.ts';
import { isInScope } from '../kube/scope.ts';
import type { Watching } from '../relay/streams.ts';
import { InvalidInput, parseInput } from '../runtime/failure.ts';
import { type Message, namespaceOf, parseMessage } from '../runtime/message.ts';
import { MALFORMED, messagesForObject } from './object-events.ts';

export const MAX_EVENTS = 1000;

/** Whom events are taken for. */
export interface Audience {
  controllers: readonly Watching[];
  /** Absent for all. */
  namespaces: readonly string[] | undefined;
}

const cloudEventSchema = z.object({
  specversion: z.literal('1.0', 'must be 1.0'),
  id: z.string().min(1),
  source: z.string().min(1),
  type: z.string().min(1),
  data: z.unknown().optional(),
  data_base64: z.base64().optional(),
});

/**
 * The messages that each event in a body calls for; none for an event that is not ours to act on. The shape of
 * the body alone tells its format, because no header is signed: a binary CloudEvent is simply its data.
 */
export function messagesIn(body: Uint8Array, audience: Audience): Message[][] {
  const events = eachOf(jsonIn(body, 'the body'), (item) =>
    isRecord(item) && 'specversion' in item ? eachOf(dataOf(item), read) : read(item),
  );
  if (events.length > MAX_EVENTS) throw malformed(`a request holds at most ${MAX_EVENTS} events`);
  return events;

  function read(event: unknown): Message[][] {
    return [messagesFor(event, audience.controllers).filter((message) => isFor(audience, message))];
  }
}

function messagesFor(event: unknown, controllers: readonly Watching[]): Message[] {
  if (isRecord(event) && 'kind' in event) return messagesForObject(event, controllers);
  if (isRecord(event) && ('v' in event || 'controller' in event)) return [parseMessage(event)];
  throw malformed('expected a message, a Kubernetes object or reference, or a CloudEvent that holds one');
}

function isFor(audience: Audience, message: Message): boolean {
  const controller = audience.controllers.find(({ name }) => name === message.controller);
  if (!controller) return false;
  const namespace = namespaceOf(message);
  return isInScope(namespace, audience) || controller.watches.some((watch) => watch.namespace === namespace);
}

function dataOf(cloudEvent: unknown): unknown {
  const { data, data_base64: encoded } = parseInput(cloudEventSchema, cloudEvent, MALFORMED);
  return encoded === undefined ? data : jsonIn(Buffer.from(encoded, 'base64'), 'data_base64');
}

/** Reads one value, or each of an array, whose errors then begin with the index. */
function eachOf<T>(value: unknown, read: (item: unknown) => T[]): T[] {
  if (!Array.isArray(value)) return read(value);
  if (value.length > MAX_EVENTS) throw malformed(`a request holds at most ${MAX_EVENTS} events`);
  return value.flatMap((item, index) => {
    try {
      return read(item);
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      const problems = error.problems.map(({ path, message }) => ({ path: [index, ...path], message }));
      throw new InvalidInput(error.reason, problems);
    }
  });
}

/** The parser's own message would quote the text. */
function jsonIn(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw malformed(`${what} is not JSON`);
  }
}

function malformed(message: string): InvalidInput {
  return new InvalidInput(MALFORMED, [{ path: [], message }]);
}
