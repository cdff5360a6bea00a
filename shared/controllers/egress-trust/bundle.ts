import { LIVE_BUNDLE_LABELS } from '../../ateapi/trust-bundles.ts';
import { CLUSTER_TRUST_BUNDLE } from '../../kube/kinds.ts';
import { apiVersionOf, type Manifest } from '../../kube/object.ts';
import { rootsOf } from './ca-pool.ts';

/** The name of the Secret, in the system namespace. */
export const CA_POOL_SECRET = 'egress-mitm-ca-pool';
export const BUNDLE_NAME = 'egress-mitm.ate.dev:mitm:primary-bundle';
export const SIGNER = 'egress-mitm.ate.dev/mitm';

/** The ClusterTrustBundle of a CA pool Secret, for a version of the API such as `v1beta1`. */
export function trustBundle(secret: Record<string, unknown>, version: string): Manifest {
  // The API server refuses a bundle that repeats a root.
  const roots = new Set(rootsOf(secret).map(toPem));
  return {
    apiVersion: apiVersionOf(CLUSTER_TRUST_BUNDLE, version),
    kind: CLUSTER_TRUST_BUNDLE.kind,
    metadata: { name: BUNDLE_NAME, labels: { ...LIVE_BUNDLE_LABELS } },
    spec: { signerName: SIGNER, trustBundle: [...roots].join('') },
  };
}

function toPem(der: Buffer): string {
  const lines = der.toString('base64').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
}
