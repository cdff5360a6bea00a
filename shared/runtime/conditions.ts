import * as z from 'zod';
import { isRecord } from '../basics/digest.ts';

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.number().optional(),
  // Kubernetes writes a time that was never set as null.
  lastTransitionTime: z.string().nullish(),
});

export type Condition = z.infer<typeof conditionSchema>;

export interface ConditionUpdate {
  type: string;
  holds: boolean;
  reason: string;
  message?: string;
}

const MESSAGE_LENGTH = 2048;

/** The `conditions` of a status, or of a part of one. */
export function conditionsIn(status: unknown): Condition[] {
  return z.array(conditionSchema).safeParse(isRecord(status) && status.conditions).data ?? [];
}

export function isTrue(conditions: readonly Condition[], type: string): boolean {
  return conditions.some((condition) => condition.type === type && condition.status === 'True');
}

/**
 * Other conditions keep their place, and a transition time moves only when the status flips. So the same
 * facts always give the same list, and an unchanged status needs no write.
 */
export function withConditions(
  stored: readonly Condition[],
  updates: readonly ConditionUpdate[],
  { generation, now }: { generation: number | undefined; now: number },
): Condition[] {
  const conditions = new Map(stored.map((condition) => [condition.type, condition]));
  for (const { type, holds, reason, message = '' } of updates) {
    const status = holds ? 'True' : 'False';
    const before = conditions.get(type);
    const unchangedSince = before?.status === status ? before.lastTransitionTime : undefined;
    conditions.set(type, {
      type,
      status,
      reason,
      message: message.slice(0, MESSAGE_LENGTH).toWellFormed(),
      observedGeneration: generation,
      lastTransitionTime: unchangedSince ?? new Date(now).toISOString().replace(/\.\d+/, ''),
    });
  }
  return [...conditions.values()];
}
