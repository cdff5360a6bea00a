import { isNotServed } from '../../kube/errors.ts';
import { CLUSTER_TRUST_BUNDLE, SECRET } from '../../kube/kinds.ts';
import { describeKey, type Kind } from '../../kube/object.ts';
import { blocked, refusalIn } from '../../runtime/blocked.ts';
import type { Context, Controller } from '../../runtime/controller.ts';
import { defineController } from '../../runtime/declaration.ts';
import type { Key } from '../../runtime/message.ts';
import { DONE } from '../../runtime/outcome.ts';
import { DEFAULT_SYSTEM_NAMESPACE } from '../../substrate/profile.ts';
import type { Substrate } from '../../substrate/substrate.ts';
import { doubtSystemNamespace } from '../../substrate/system-namespace.ts';
import { systemNamespace } from '../../substrate/v1/settings.ts';
import { applyChild } from '../child/apply.ts';
import { reportRepair } from '../child/repair.ts';
import { BUNDLE_NAME, CA_POOL_SECRET } from './bundle.ts';
import { rootsOf } from './ca-pool.ts';
import { type Decision, decide, MANAGER, type Observed } from './decide.ts';
import { reviewRoots } from './roots.ts';

/** Publishes the roots of the CA pool Secret as a ClusterTrustBundle. */
export function egressTrustController({ settings, profile }: Substrate): Controller {
  const namespace = systemNamespace(settings);
  const secretKey = { namespace, name: CA_POOL_SECRET };

  /** A Secret looked for in the wrong namespace would seem deleted, and take the bundle with it. */
  async function isSureOfNamespace(context: Context): Promise<boolean> {
    if (settings.systemNamespace || namespace === DEFAULT_SYSTEM_NAMESPACE) return true;
    return (await profile(context)).systemNamespace(settings) === namespace;
  }

  /** Metadata only, so the relay never holds a private key. */
  const watchOne = (kind: Kind, name: string) => ({
    kind,
    fieldSelector: `metadata.name=${name}`,
    metadataOnly: true,
    wakes: () => [{ key: secretKey }],
  });

  return defineController({
    name: 'egress-trust',
    clusterWide: true,
    for: { ...watchOne(SECRET, CA_POOL_SECRET), namespace: secretKey.namespace },
    watches: [watchOne(CLUSTER_TRUST_BUNDLE, BUNDLE_NAME)],

    async reconcile(key, context) {
      if (describeKey(key) !== describeKey(secretKey)) {
        const note = `the CA pool is ${describeKey(secretKey)}; give the sender the same --system-namespace`;
        return { type: 'blocked', reason: 'UnknownKey', note };
      }
      if (!(await isSureOfNamespace(context))) {
        const note = `on this release POD_NAMESPACE (${namespace}) does not say where the CA pool is; give --system-namespace`;
        return { type: 'blocked', reason: 'SettingMissing', note };
      }
      const { kube, log } = context;
      const observed = await observe(secretKey, context);
      const decision = decide(observed);
      if (decision.type === 'blocked') return blocked(context, decision.regarding, decision.problem);
      for (const warning of checkRoots(decision, context)) context.notify({ type: 'Warning', ...warning });
      if (decision.type === 'delete') {
        const doubt = await doubtSystemNamespace(namespace, kube);
        if (doubt) return blocked(context, decision.bundle, { ...doubt, action: 'ApplyTrustBundle' });
        const { name, uid, resourceVersion } = decision.bundle.metadata;
        await kube.delete(CLUSTER_TRUST_BUNDLE, { name }, { uid, resourceVersion });
        log.info('deleted the trust bundle, as the CA pool is gone');
      }
      if (decision.type !== 'apply') return DONE;
      const { secret, body, difference } = decision;
      try {
        const bundle = await applyChild(kube, {
          kind: CLUSTER_TRUST_BUNDLE,
          manager: MANAGER,
          body,
          stored: observed.bundle,
        });
        reportRepair(context, secret, bundle, difference);
      } catch (error) {
        const note = `The API server refused the trust bundle: ${refusalIn(error)}`;
        return blocked(context, secret, { reason: 'TrustBundleRefused', note });
      }
      log.info('applied the trust bundle', { difference });
      return DONE;
    },

    async *sweep(_request, context) {
      if (!(await isSureOfNamespace(context))) {
        yield { type: 'blocked', key: secretKey };
        return;
      }
      const decision = decide(await observe(secretKey, context));
      const warns = checkRoots(decision, context).length > 0 || decision.type === 'blocked';
      if (decision.type === 'apply' || decision.type === 'delete') yield { type: 'drifted', key: secretKey };
      else if (warns) yield { type: 'blocked', key: secretKey };
    },
  });
}

/** Records when a valid pool's roots expire, and gives the warnings that they call for. */
function checkRoots(decision: Decision, { metrics, now }: Context) {
  const secret = 'secret' in decision && decision.secret;
  if (!secret) return [];
  const { warnings, firstExpiry } = reviewRoots(rootsOf(secret), now());
  metrics.record('certificate_expiry_seconds', { certificate: 'egress-root' }, (firstExpiry - now()) / 1000);
  return warnings.map((warning) => ({ ...warning, regarding: secret }));
}

/** The bundle comes first: a write conditional on that read can then never rest on an older Secret. */
async function observe(secretKey: Key, { kube }: Context): Promise<Observed> {
  let published: Omit<Observed, 'secret'> = { bundle: undefined, version: undefined };
  try {
    const version = await kube.versionOf(CLUSTER_TRUST_BUNDLE);
    published = { version, bundle: await kube.get(CLUSTER_TRUST_BUNDLE, { name: BUNDLE_NAME }) };
  } catch (error) {
    if (!isNotServed(error)) throw error;
  }
  return { ...published, secret: await kube.get(SECRET, secretKey) };
}
