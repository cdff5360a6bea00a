import { DEPLOYMENT, SERVICE_ACCOUNT } from '../../kube/kinds.ts';
import { type KubeObject, type Manifest, nameOf } from '../../kube/object.ts';
import { type Problem, refusalIn } from '../../runtime/blocked.ts';
import type { Context } from '../../runtime/controller.ts';
import { applyChild } from '../child/apply.ts';
import { confirmAdoption } from '../pool/adoption.ts';
import { reportChildRepair } from '../pool/repair.ts';
import { type Apply, type Decision, MANAGER } from './decide.ts';
import { holdOn } from './rollout.ts';
import { lostEmptyAffinity, progressOf, replicasOf } from './stored-deployment.ts';

interface Converged {
  /** As it is now. */
  deployment: KubeObject | undefined;
  problem?: Problem;
}

/** Carries a decision out. A refusal is a problem to report, not an error: the status is still to be written. */
export async function carryOut(
  decision: Decision,
  { pool, stored }: { pool: KubeObject; stored: KubeObject | undefined },
  context: Context,
): Promise<Converged> {
  if (decision.type === 'blocked') return { deployment: stored, problem: decision.problem };
  if (decision.type === 'suspended') return { deployment: stored };
  try {
    if (decision.type === 'apply') return await applyOrHold(decision, pool, stored, context);
    return {
      deployment:
        stored && (await keepTemplate(stored, replicasOf(stored), decision.serviceAccount, context)),
    };
  } catch (error) {
    const note = `The API server refused the Deployment, so it is left as it is until the pool is corrected: ${refusalIn(error)}`;
    return { deployment: stored, problem: { reason: 'DeploymentRefused', action: 'ApplyDeployment', note } };
  }
}

async function applyOrHold(
  { body, stamp, difference, mayRollUnasked, serviceAccount }: Apply,
  pool: KubeObject,
  stored: KubeObject | undefined,
  context: Context,
): Promise<Converged> {
  const { kube, log } = context;
  const write = { kind: DEPLOYMENT, manager: MANAGER, body, stamp };
  if (stored && mayRollUnasked) {
    const hold = holdOn(pool, body, stored, await applyChild(kube, { ...write, stored, dryRun: true }));
    if (hold)
      return {
        deployment: await keepTemplate(stored, body.spec.replicas, serviceAccount, context),
        problem: hold,
      };
  }
  await applyAccount(serviceAccount, context);
  await confirmAdoption(stored, pool, kube);
  let deployment = await applyChild(kube, { ...write, stored });
  log.info('applied the Deployment', { difference });
  reportChildRepair(context, pool, deployment, difference);
  if (lostEmptyAffinity(body.spec, deployment.spec))
    deployment = await applyChild(kube, { ...write, stored: deployment });
  return { deployment };
}

async function keepTemplate(
  stored: KubeObject,
  replicas: number,
  account: Manifest | undefined,
  context: Context,
): Promise<KubeObject> {
  // We may not read the account, so pods that cannot be created are the only sign that it is gone.
  if (progressOf(stored).replicaFailure !== undefined) await applyAccount(account, context);
  if (replicasOf(stored) === replicas) return stored;
  const patch = { metadata: { resourceVersion: stored.metadata.resourceVersion }, spec: { replicas } };
  return context.kube.patch(DEPLOYMENT, nameOf(stored), patch, { manager: MANAGER });
}

async function applyAccount(account: Manifest | undefined, { kube }: Context): Promise<void> {
  if (account) await kube.apply(SERVICE_ACCOUNT, account, { manager: MANAGER });
}
