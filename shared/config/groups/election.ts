import * as z from 'zod';
import { DNS_SUBDOMAIN } from '../../kube/names.ts';
import { duration, namespaceName, onOrOff, optionalSetting, setting } from '../values.ts';

const objectName = z.string().regex(DNS_SUBDOMAIN, 'must be the name of a Kubernetes object');

/** Named as in Kubernetes' own components. */
export const ELECTION_SETTINGS = {
  leaderElect: setting(onOrOff, {
    default: 'false',
    help: 'Work only while holding a Lease. For the commands that watch: the single process and relay',
  }),
  leaderElectResourceName: setting(objectName, {
    value: 'NAME',
    default: 'atecontroller',
    help: "The Lease's name. Processes with different --controllers or --namespaces need different ones",
  }),
  leaderElectResourceNamespace: optionalSetting(namespaceName, {
    value: 'NAME',
    help: "The Lease's namespace. Without it: --system-namespace",
  }),
  leaderElectLeaseDuration: setting(duration, {
    value: 'DURATION',
    default: '15s',
    help: 'How long a standby waits, after the last renewal it saw, to take over',
  }),
  leaderElectRenewDeadline: setting(duration, {
    value: 'DURATION',
    default: '10s',
    help: 'How long a leader goes on without a renewal; shorter than the lease duration',
  }),
  leaderElectRetryPeriod: setting(duration, {
    value: 'DURATION',
    default: '2s',
    help: 'How often the leader renews and a standby looks; at most half the renew deadline',
  }),
};

export function leaseNameOf(settings: {
  leaderElectResourceName: string;
  leaderElectResourceNamespace?: string;
  systemNamespace: string;
}): { namespace: string; name: string } {
  const namespace = settings.leaderElectResourceNamespace ?? settings.systemNamespace;
  return { namespace, name: settings.leaderElectResourceName };
}
