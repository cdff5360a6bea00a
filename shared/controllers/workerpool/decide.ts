import { isRecord } from '../../basics/digest.ts';
import { isDeleting, type KubeObject, type Manifest } from '../../kube/object.ts';
import { type Problem, refusalIn } from '../../runtime/blocked.ts';
import { Failure } from '../../runtime/failure.ts';
import { SUPPORTED, UNSUPPORTED_RELEASE } from '../../substrate/detect.ts';
import { identityOfPool } from '../../substrate/pool.ts';
import type { DeploymentManifest, Profile, TemplateSettings } from '../../substrate/profile.ts';
import { type Difference, differenceOf } from '../child/apply.ts';
import type { StampDetails } from '../child/stamp.ts';
import { isSuspended } from '../pool/annotations.ts';
import { conflictWith } from '../pool/ownership.ts';
import { isAccepted, rendersAsBefore, stampFor } from './rollout.ts';
import { lostEmptyAffinity } from './stored-deployment.ts';

export const MANAGER = 'workerpool-controller';

export interface Rendering {
  profile: Profile;
  settings: TemplateSettings;
  autoRollout: boolean;
}

export interface Apply {
  type: 'apply';
  body: DeploymentManifest;
  stamp: StampDetails;
  difference: Difference;
  /** The pod template may change though the pool did not ask for it. Only a dry run can tell. */
  mayRollUnasked: boolean;
  serviceAccount: Manifest | undefined;
}

export type Decision =
  | { type: 'keep'; serviceAccount?: Manifest }
  | Apply
  /** There is something to apply, and it waits. */
  | { type: 'suspended' }
  | { type: 'blocked'; problem: Problem };

/** What to do about a pool's Deployment. Reconciles and sweeps both ask here, so they cannot disagree. */
export function decide(pool: KubeObject, stored: KubeObject | undefined, rendering: Rendering): Decision {
  const conflict = conflictWith(stored, pool);
  if (conflict) return { type: 'blocked', problem: conflict };
  // Its removal wakes this key again.
  if (stored && isDeleting(stored)) return { type: 'keep' };
  try {
    return compare(pool, stored, rendering);
  } catch (error) {
    // A refusal with `problems` names fields of the pool. Any other is about our settings.
    const isOurs = error instanceof Failure && !('problems' in error);
    const note = `The Deployment is left as it is until the ${isOurs ? 'controller' : 'pool'} is corrected: ${refusalIn(error)}`;
    return {
      type: 'blocked',
      problem: { reason: isOurs ? error.reason : 'InvalidSpec', action: 'ApplyDeployment', note },
    };
  }
}

function compare(
  pool: KubeObject,
  stored: KubeObject | undefined,
  { profile, settings, autoRollout }: Rendering,
): Decision {
  const identity = identityOfPool(pool);
  const spec = profile.parseSpec(pool.spec);
  // Every supported CRD requires or defaults the class, so the CRD has changed since the profile was detected.
  // Going on would give the pool the default class, as if it had asked for that.
  if (!(isRecord(pool.spec) && profile.classField in pool.spec)) {
    const note = `The pool has lost spec.${profile.classField}, which means another release's CRD, so its Deployment is left as it is. ${SUPPORTED}`;
    return { type: 'blocked', problem: { reason: UNSUPPORTED_RELEASE, note } };
  }
  const body = profile.deployment(identity, spec, settings);
  const serviceAccount = profile.serviceAccount(identity, spec);
  const difference: Difference | undefined =
    differenceOf(body, stored, MANAGER) ??
    (lostEmptyAffinity(body.spec, stored?.spec) ? { type: 'outdated' } : undefined);
  if (isSuspended(pool)) return { type: difference ? 'suspended' : 'keep' };
  if (!difference) return { type: 'keep', serviceAccount };
  const render = (other: unknown) => profile.deployment(identity, profile.parseSpec(other), settings);
  const mayRollUnasked =
    stored !== undefined &&
    !autoRollout &&
    !rendersAsBefore(stored, render) &&
    !isAccepted(pool, body, stored);
  return { type: 'apply', body, stamp: stampFor(pool, render), difference, mayRollUnasked, serviceAccount };
}
