import type { KubeObject, Manifest } from '../../kube/object.ts';
import type { Problem } from '../../runtime/blocked.ts';
import { identityOfPool } from '../../substrate/pool.ts';
import type { Profile, TemplateSettings } from '../../substrate/profile.ts';
import { PROFILES } from '../../substrate/profiles.ts';
import { type Difference, differenceOf } from '../child/apply.ts';
import { isSuspended } from '../pool/annotations.ts';
import { belongsTo, conflictWith } from '../pool/ownership.ts';

export const MANAGER = 'ate-networkpolicy';

type Decision =
  | { type: 'keep' }
  | { type: 'apply'; body: Manifest; difference: Difference }
  | { type: 'blocked'; problem: Problem };

interface Policies {
  name(pool: KubeObject): string;
  /** Upstream renamed the policy at an unknown release. One under its other name is kept, or there would be two. */
  otherName(pool: KubeObject): string;
  decide(pool: KubeObject, stored: KubeObject | undefined): Decision;
}

export function policiesOf(profile: Profile, settings: TemplateSettings): Policies {
  const other = PROFILES.find((each) => each !== profile) ?? profile;
  const render = (pool: KubeObject, as = profile) => as.networkPolicy(identityOfPool(pool), settings);
  return {
    name: (pool) => render(pool).metadata.name,
    otherName: (pool) => render(pool, other).metadata.name,
    decide(pool, stored) {
      const problem = conflictWith(stored, pool);
      if (problem) return { type: 'blocked', problem };
      const wanted = render(pool);
      const body = { ...wanted, metadata: { ...wanted.metadata, name: (stored ?? wanted).metadata.name } };
      const difference = differenceOf(body, stored, MANAGER);
      return difference && !isSuspended(pool) ? { type: 'apply', body, difference } : { type: 'keep' };
    },
  };
}

export async function storedPolicy(
  pool: KubeObject,
  policies: Policies,
  read: (name: string) => Promise<KubeObject | undefined>,
): Promise<KubeObject | undefined> {
  const stored = await read(policies.name(pool));
  if (stored) return stored;
  const other = await read(policies.otherName(pool));
  return other && belongsTo(other, pool) ? other : undefined;
}
