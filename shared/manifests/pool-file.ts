import * as z from 'zod';
import { NAMESPACE_NAME } from '../kube/names.ts';
import { parseInput } from '../runtime/failure.ts';
import { identityOfPool, type PoolIdentity } from '../substrate/pool.ts';
import {
  annotationsSchema,
  dnsSubdomainSchema,
  labelsSchema,
  text,
  withoutNulls,
} from '../substrate/pool-template.ts';

/** Members that no child is made from. */
const UNUSED_METADATA = [
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'managedFields',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
];

const unchecked = z.unknown().optional();

const poolSchema = z.strictObject({
  apiVersion: text,
  kind: text,
  metadata: z.strictObject({
    ...Object.fromEntries(UNUSED_METADATA.map((name) => [name, unchecked])),
    name: dnsSubdomainSchema,
    namespace: text
      .refine(
        (name) => name === '' || NAMESPACE_NAME.test(name),
        "must be at most 63 lower-case letters, digits or '-', with a letter or digit at each end",
      )
      .optional(),
    uid: text.optional(),
    labels: labelsSchema.optional(),
    annotations: annotationsSchema.optional(),
  }),
  spec: unchecked,
  status: unchecked,
});

/** Checks all but the spec of a pool that no API server has seen, and throws `InvalidInput`. */
export function parsePoolIdentity(body: unknown): PoolIdentity {
  return identityOfPool(parseInput(poolSchema, withoutNulls(body), 'InvalidObject'));
}
