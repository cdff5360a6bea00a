import { sameJson } from '../../basics/digest.ts';
import { NETWORK_POLICY } from '../../kube/kinds.ts';
import { isDeleting } from '../../kube/object.ts';
import { blocked, refusalIn } from '../../runtime/blocked.ts';
import type { Controller } from '../../runtime/controller.ts';
import { defineController } from '../../runtime/declaration.ts';
import { DONE } from '../../runtime/outcome.ts';
import { WORKER_POOL } from '../../substrate/pool.ts';
import type { Substrate } from '../../substrate/substrate.ts';
import { doubtSystemNamespace } from '../../substrate/system-namespace.ts';
import { applyChild } from '../child/apply.ts';
import { confirmAdoption } from '../pool/adoption.ts';
import { annotationsOfOurs } from '../pool/annotations.ts';
import { reportChildRepair } from '../pool/repair.ts';
import { sweepPools } from '../pool/sweep.ts';
import { childWatch } from '../pool/watches.ts';
import { MANAGER, policiesOf, storedPolicy } from './decide.ts';

const VERDICTS = { keep: undefined, apply: 'drifted', blocked: 'blocked' } as const;

/** Keeps the policy that admits only the router to a pool's pods. It needs nothing from the pool's spec. */
export function networkPolicyController(substrate: Substrate): Controller {
  return defineController({
    name: 'networkpolicy',
    for: { kind: WORKER_POOL, fingerprint: annotationsOfOurs },
    watches: [
      {
        ...childWatch(NETWORK_POLICY, MANAGER, (policy) => policy.metadata.resourceVersion),
        metadataOnly: true,
      },
    ],

    async reconcile(key, context) {
      const { kube, log } = context;
      const profile = await substrate.profile(context);
      const policies = policiesOf(profile, substrate.settings);
      const pool = await kube.get(profile.poolKind, key);
      if (!pool || isDeleting(pool)) return DONE;
      try {
        const stored = await storedPolicy(pool, policies, (name) =>
          kube.get(NETWORK_POLICY, { namespace: key.namespace, name }),
        );
        const decision = policies.decide(pool, stored);
        if (decision.type === 'blocked') return blocked(context, pool, decision.problem);
        if (decision.type === 'keep') return DONE;
        const { body, difference } = decision;
        if (stored && difference.type !== 'edited' && !sameJson(stored.spec, body.spec)) {
          // It was written for a router that may be elsewhere, which ours would shut out.
          const doubt = await doubtSystemNamespace(profile.systemNamespace(substrate.settings), kube);
          if (doubt) return blocked(context, pool, { ...doubt, action: 'ApplyNetworkPolicy' });
        }
        await confirmAdoption(stored, pool, kube);
        const policy = await applyChild(kube, { kind: NETWORK_POLICY, manager: MANAGER, body, stored });
        log.info('applied the NetworkPolicy', { difference });
        reportChildRepair(context, pool, policy, difference);
        return DONE;
      } catch (error) {
        const note = `The NetworkPolicy cannot be applied: ${refusalIn(error)}`;
        return blocked(context, pool, { reason: 'NetworkPolicyRefused', action: 'ApplyNetworkPolicy', note });
      }
    },

    async *sweep(request, context) {
      const profile = await substrate.profile(context);
      const policies = policiesOf(profile, substrate.settings);
      yield* sweepPools(request, context, {
        poolKind: profile.poolKind,
        childKind: NETWORK_POLICY,
        childName: policies.name,
        otherChildName: policies.otherName,
        judge: (pool, stored) => VERDICTS[policies.decide(pool, stored).type],
      });
    },
  });
}
