import type { Kind } from './object.ts';

function namespaced(group: string, plural: string, kind: string): Kind {
  return { group, versions: ['v1'], plural, kind, namespaced: true };
}

export const POD = namespaced('', 'pods', 'Pod');
export const SECRET = namespaced('', 'secrets', 'Secret');
export const SERVICE_ACCOUNT = namespaced('', 'serviceaccounts', 'ServiceAccount');
export const DEPLOYMENT = namespaced('apps', 'deployments', 'Deployment');
export const REPLICA_SET = namespaced('apps', 'replicasets', 'ReplicaSet');
export const NETWORK_POLICY = namespaced('networking.k8s.io', 'networkpolicies', 'NetworkPolicy');
export const ENDPOINT_SLICE = namespaced('discovery.k8s.io', 'endpointslices', 'EndpointSlice');
export const EVENT = namespaced('events.k8s.io', 'events', 'Event');

export const NAMESPACE: Kind = { ...namespaced('', 'namespaces', 'Namespace'), namespaced: false };

export const CLUSTER_TRUST_BUNDLE: Kind = {
  group: 'certificates.k8s.io',
  versions: ['v1', 'v1beta1'],
  plural: 'clustertrustbundles',
  kind: 'ClusterTrustBundle',
  namespaced: false,
};
