import { isRecord } from '../../basics/digest.ts';
import { isDeleting, type KubeObject, type Manifest } from '../../kube/object.ts';
import { type Problem, refusalIn } from '../../runtime/blocked.ts';
import { type Difference, differenceOf } from '../child/apply.ts';
import { BUNDLE_NAME, SIGNER, trustBundle } from './bundle.ts';

export const MANAGER = 'ate-egress-mitm-trust';

export interface Observed {
  secret: KubeObject | undefined;
  bundle: KubeObject | undefined;
  /** The ClusterTrustBundle API's version; undefined where the cluster has none. */
  version: string | undefined;
}

export type Decision =
  | { type: 'keep'; secret?: KubeObject }
  | { type: 'apply'; secret: KubeObject; body: Manifest; difference: Difference }
  | { type: 'delete'; bundle: KubeObject }
  | { type: 'blocked'; regarding: KubeObject; problem: Problem };

export function decide({ secret, bundle, version }: Observed): Decision {
  if (bundle && !(isRecord(bundle.spec) && bundle.spec.signerName === SIGNER)) {
    const note = `ClusterTrustBundle ${BUNDLE_NAME} has a signer other than ${SIGNER}, so it is left alone.`;
    return { type: 'blocked', regarding: secret ?? bundle, problem: { reason: 'TrustBundleConflict', note } };
  }
  if (!secret || isDeleting(secret)) {
    return bundle && !isDeleting(bundle) ? { type: 'delete', bundle } : { type: 'keep' };
  }
  if (!version) {
    const note =
      'The cluster does not serve ClusterTrustBundles, so the roots cannot be published. Enable the ClusterTrustBundle feature gate and its API.';
    return { type: 'blocked', regarding: secret, problem: { reason: 'ApiNotServed', note } };
  }
  try {
    const body = trustBundle(secret, version);
    const difference = differenceOf(body, bundle, MANAGER);
    return difference ? { type: 'apply', secret, body, difference } : { type: 'keep', secret };
  } catch (error) {
    const note = `The trust bundle is left as it is until the CA pool is corrected: ${refusalIn(error)}`;
    return { type: 'blocked', regarding: secret, problem: { reason: 'InvalidCAPool', note } };
  }
}
