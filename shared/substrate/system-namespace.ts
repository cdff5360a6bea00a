import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { NAMESPACE } from '../kube/kinds.ts';
import type { Problem } from '../runtime/blocked.ts';
import { DEFAULT_SYSTEM_NAMESPACE } from './profile.ts';

/**
 * Ask before a write that would break an install in another namespace. Only the default is doubted, given or
 * not, because the shipped settings give it too.
 */
export async function doubtSystemNamespace(name: string, kube: KubeClient): Promise<Problem | undefined> {
  if (name !== DEFAULT_SYSTEM_NAMESPACE) return undefined;
  try {
    if (await kube.get(NAMESPACE, { name })) return undefined;
  } catch (error) {
    // Neither upstream's roles nor ours may read a namespace.
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
  const note = `The cluster has no namespace ${name}, so this is left as it is. Give Substrate's with --system-namespace.`;
  return { reason: 'SettingMissing', note };
}
