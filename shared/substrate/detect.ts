import * as z from 'zod';
import { type Expiring, expiring } from '../basics/expiring.ts';
import type { KubeClient } from '../kube/client.ts';
import { isServed } from '../kube/discovery.ts';
import { ApiNotServed, hasStatus } from '../kube/errors.ts';
import { apiVersionOf } from '../kube/object.ts';
import { parseResponse } from '../kube/responses.ts';
import type { Context } from '../runtime/controller.ts';
import { Failure } from '../runtime/failure.ts';
import { WORKER_POOL } from './pool.ts';
import type { Profile } from './profile.ts';
import { PROFILES } from './profiles.ts';

export const UNSUPPORTED_RELEASE = 'UnsupportedRelease';

export const SUPPORTED =
  'Supported: Substrate 1.0.x (profile v1), and v0.1 as of 2026-09-14 (profile v1alpha1).';
const VERDICT_KEPT_MS = 3 * 60_000;
const REFUSAL_KEPT_MS = 15_000;

const openApiSchema = z.object({ components: z.object({ schemas: z.record(z.string(), z.unknown()) }) });
const poolSchema = z.object({
  properties: z.object({ spec: z.object({ properties: z.record(z.string(), z.unknown()) }) }),
});

export type WantedProfile = Profile['name'] | 'auto';

/** A refusal is kept briefly, so that its fix is soon seen. */
export function keptForMs(verdict: unknown): number {
  return verdict instanceof Failure ? REFUSAL_KEPT_MS : VERDICT_KEPT_MS;
}

/** Keeps the verdict for minutes, so that a warm reconcile makes no request for it. */
export function profileDetector(wanted: WantedProfile): (context: Context) => Promise<Profile> {
  let verdicts: Expiring<Profile | Failure, KubeClient> | undefined;
  return async ({ kube, now }) => {
    verdicts ??= expiring(async (client: KubeClient) => {
      const value = await detectProfile(client, wanted);
      return { value, expiresAt: now() + keptForMs(value) };
    }, now);
    const verdict = await verdicts.get(kube);
    if (verdict instanceof Failure) throw verdict;
    return verdict;
  };
}

/**
 * The profile that fits the served WorkerPool, or why none does. Throws when it cannot tell. The version's
 * name is not enough: some releases kept `v1alpha1` and changed the fields under it. Any account may read
 * discovery and the served schema.
 */
async function detectProfile(kube: KubeClient, wanted: WantedProfile): Promise<Profile | Failure> {
  const checks = PROFILES.map(({ poolKind }) => isServed(kube.request, poolKind, poolKind.versions[0]));
  const answers = await Promise.all(checks);
  const [profile, another] = PROFILES.filter((_profile, index) => answers[index]);
  if (!profile) throw new ApiNotServed(WORKER_POOL);
  const served = `The cluster serves WorkerPool as ${apiVersionOf(profile.poolKind)}`;
  if (another)
    return unsupported(`${served} and as ${apiVersionOf(another.poolKind)}, which no supported release does`);
  if (wanted !== 'auto' && wanted !== profile.name)
    return unsupported(`${served}, but --profile is ${wanted}`);

  const fields = await servedSpecFields(kube, profile);
  if (!fields) {
    // A pool with a field of another generation is still refused, one by one, when its spec is parsed.
    if (wanted !== 'auto') return profile;
    throw new Failure(
      'retry',
      'SchemaNotPublished',
      `${served}, but not yet its schema; --profile goes on without it`,
    );
  }
  const foreign = PROFILES.map(({ classField }) => classField).filter(
    (field) => field !== profile.classField,
  );
  const fits = ['workerImage', profile.classField].every((field) => fields.includes(field));
  if (fits && !foreign.some((field) => fields.includes(field))) return profile;
  return unsupported(`${served} with the spec fields ${fields.join(', ')}, which is another release's shape`);
}

async function servedSpecFields(kube: KubeClient, { poolKind }: Profile): Promise<string[] | undefined> {
  try {
    const document = await kube.request({
      method: 'GET',
      path: `/openapi/v3/apis/${apiVersionOf(poolKind)}`,
    });
    const schema = parseResponse(openApiSchema, document).components.schemas[
      `dev.ate.${poolKind.versions[0]}.WorkerPool`
    ];
    return schema === undefined
      ? undefined
      : Object.keys(poolSchema.safeParse(schema).data?.properties.spec.properties ?? {});
  } catch (error) {
    if (hasStatus(error, 404) || hasStatus(error, 403)) return undefined;
    throw error;
  }
}

function unsupported(finding: string): Failure {
  return new Failure('blocked', UNSUPPORTED_RELEASE, `${finding}, so nothing is written. ${SUPPORTED}`);
}
