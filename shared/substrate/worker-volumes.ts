import type { V1Volume, V1VolumeMount, V1VolumeProjection } from '@kubernetes/client-node';
import { LIVE_BUNDLE_LABELS, SERVICE_DNS_SIGNER } from '../ateapi/trust-bundles.ts';

const IDENTITY_SIGNER = 'podidentity.podcert.ate.dev/identity';
const IDENTITY_DIRECTORY = '/run/podidentity.podcert.ate.dev';
const EGRESS_DIRECTORY = '/run/servicedns.podcert.ate.dev';
const CREDENTIAL_FILE = 'credential-bundle.pem';
const TRUST_FILE = 'trust-bundle.pem';

export const CREDENTIAL_PATH = `${IDENTITY_DIRECTORY}/${CREDENTIAL_FILE}`;
export const IDENTITY_TRUST_PATH = `${IDENTITY_DIRECTORY}/${TRUST_FILE}`;
export const EGRESS_TRUST_PATH = `${EGRESS_DIRECTORY}/${TRUST_FILE}`;

/** A volume together with its mount, which keeps the two lists in one order. */
export interface MountedVolume {
  name: string;
  source: Omit<V1Volume, 'name'>;
  mount: Omit<V1VolumeMount, 'name'>;
}

/** Tells the worker its own limits. */
export function capacityVolume(name: string, containerName: string, cpuFile: string): MountedVolume {
  const items = [
    { path: cpuFile, resourceFieldRef: { containerName, resource: 'limits.cpu', divisor: '1m' } },
    { path: 'memory_bytes', resourceFieldRef: { containerName, resource: 'limits.memory', divisor: '1' } },
  ];
  return { name, source: { downwardAPI: { items } }, mount: { mountPath: `/run/${name}`, readOnly: true } };
}

/** The directory that the worker shares with its node. */
export function nodeVolume(name: string, path: string): MountedVolume {
  return {
    name,
    source: { hostPath: { path, type: 'DirectoryOrCreate' } },
    mount: { mountPath: path, mountPropagation: 'HostToContainer' },
  };
}

export function tunnelVolumes(): MountedVolume[] {
  const podCertificate = {
    signerName: IDENTITY_SIGNER,
    keyType: 'ECDSAP256',
    credentialBundlePath: CREDENTIAL_FILE,
  };
  return [
    projected('atunnel-identity', IDENTITY_DIRECTORY, [{ podCertificate }, trustSource(IDENTITY_SIGNER)]),
    projected('atunnel-egress-trust', EGRESS_DIRECTORY, [trustSource(SERVICE_DNS_SIGNER)]),
  ];
}

export function tunDeviceVolume(): MountedVolume {
  const path = '/dev/net/tun';
  return {
    name: 'dev-net-tun',
    source: { hostPath: { path, type: 'CharDevice' } },
    mount: { mountPath: path },
  };
}

function projected(name: string, mountPath: string, sources: V1VolumeProjection[]): MountedVolume {
  return { name, source: { projected: { sources } }, mount: { mountPath, readOnly: true } };
}

function trustSource(signerName: string): V1VolumeProjection {
  const labelSelector = { matchLabels: { ...LIVE_BUNDLE_LABELS } };
  return { clusterTrustBundle: { signerName, labelSelector, path: TRUST_FILE } };
}
