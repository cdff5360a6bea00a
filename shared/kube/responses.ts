import type { IncomingMessage } from 'node:http';
import * as z from 'zod';
import { describeProblem } from '../basics/describe.ts';
import { isRecord } from '../basics/digest.ts';
import { readAtMost } from '../basics/read-at-most.ts';
import { Failure } from '../runtime/failure.ts';
import type { Page } from './client.ts';
import { type KubeObject, kubeObjectSchema } from './object.ts';

const MAX_BODY_BYTES = 128 * 1024 * 1024;

/** What an object was asked for as. List items and metadata-only objects do not say it themselves. */
interface ObjectType {
  apiVersion: string;
  kind: string;
}

const listSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

export async function readBody(response: IncomingMessage): Promise<string> {
  const body = await readAtMost(MAX_BODY_BYTES, response);
  if (!body) throw badResponse(`it is over ${MAX_BODY_BYTES} bytes`);
  return body.toString();
}

export function decodeJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    // The parser's own message would quote the body, which may be a Secret.
    throw badResponse('it is not JSON');
  }
}

export function decodeObject(value: unknown, type: ObjectType): KubeObject {
  return parseResponse(kubeObjectSchema, isRecord(value) ? { ...value, ...type } : value);
}

export function decodePage(value: unknown, type: ObjectType): Page & { next: string | undefined } {
  const { metadata, items } = parseResponse(listSchema, value);
  return {
    items: (items ?? []).map((item) => decodeObject(item, type)),
    resourceVersion: metadata.resourceVersion,
    next: metadata.continue || undefined,
  };
}

/** For what a server sent. Unlike a user's input, a bad answer is worth asking for again. */
export function parseResponse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw badResponse(result.error.issues.slice(0, 3).map(describeProblem).join('; '));
}

function badResponse(cause: string): Failure {
  return new Failure('retry', 'BadResponse', `cannot use the API server's answer: ${cause}`);
}
