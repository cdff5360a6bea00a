import type { Kind, Manifest } from '../../../shared/kube/object.ts';
import type { ProfileName } from '../../../shared/substrate/profile.ts';
import { SANDBOX_CONFIG_CRD } from './sandboxconfig-crd.ts';
import { WORKER_POOL_V1_CRD, WORKER_POOL_V1ALPHA1_CRD } from './workerpool-crd.ts';

const CRDS: Record<ProfileName, Manifest[]> = {
  v1: [WORKER_POOL_V1_CRD, SANDBOX_CONFIG_CRD],
  v1alpha1: [WORKER_POOL_V1ALPHA1_CRD],
};

/** For the local stack only: on a real cluster, Substrate installs its own. */
export function crdsOf(profile: ProfileName): Manifest[] {
  return CRDS[profile];
}

/** A CRD that takes any fields and has a status subresource. */
export function permissiveCrd({ group, plural, kind, namespaced, versions }: Kind): Manifest {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // A group under k8s.io is refused without this annotation.
    metadata: {
      name: `${plural}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' },
    },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { plural, kind },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      })),
    },
  };
}
