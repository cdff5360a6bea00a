import { isRecord, sameJson } from '../../basics/digest.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Problem } from '../../runtime/blocked.ts';
import { POOL_LABEL } from '../../substrate/pool.ts';
import { SUSPEND } from '../pool/annotations.ts';
import { belongsTo } from '../pool/ownership.ts';
import { downstreamProblems } from './problems.ts';
import { readinessOf } from './readiness.ts';
import { type Resolution, settledEntry } from './resolution.ts';
import { progressOf } from './stored-deployment.ts';

/** Members of a pool's status. Undefined stands for a member that must be absent. */
export type StatusMembers = Record<string, unknown>;

export const SUSPENDED: Problem = {
  reason: 'Suspended',
  note: `The pool is suspended, so a change to its Deployment waits. To go on, remove the annotation ${SUSPEND}.`,
};

interface Findings {
  deployment: KubeObject | undefined;
  /** Absent where pools need no SandboxConfig, and while the pool is suspended. */
  resolution: Resolution | undefined;
  /** A change waits for the pool to be resumed. */
  waits: boolean;
  /** Why the Deployment is not as the pool asks. */
  problem?: Problem;
}

/** The status that the findings give the pool, and what its owner must be warned of, the gravest first. */
export function reportOn(
  pool: KubeObject,
  findings: Findings,
  now: number,
): { status: StatusMembers; problems: Problem[] } {
  const { resolution, waits, problem } = findings;
  const deployment =
    findings.deployment && belongsTo(findings.deployment, pool) ? findings.deployment : undefined;
  const problems = [problem ?? [], resolution?.failure ?? [], downstreamProblems(pool, deployment)].flat();
  const status = {
    ...countsOf(pool, deployment),
    ...(resolution && { sandboxClasses: [settledEntry(pool, resolution, now)] }),
    ...readinessOf(pool, deployment, problems[0] ?? (waits ? SUSPENDED : undefined), now),
  };
  return { status, problems };
}

/** The pool's true counts, whether or not its spec can be applied. A stranger's Deployment counts for none. */
export function countsOf(pool: KubeObject, deployment: KubeObject | undefined): StatusMembers {
  if (!deployment || !belongsTo(deployment, pool)) return { replicas: 0, readyReplicas: undefined };
  const { replicas, readyReplicas } = progressOf(deployment);
  return {
    replicas,
    readyReplicas: readyReplicas || undefined,
    selector: `${POOL_LABEL}=${pool.metadata.name}`,
  };
}

/** The merge patch that gives the pool these members, or undefined if it has them. */
export function statusPatch(pool: KubeObject, wanted: StatusMembers) {
  const status = isRecord(pool.status) ? pool.status : {};
  const changes = Object.entries(wanted).filter(([name, value]) => !sameJson(value, status[name]));
  if (changes.length === 0) return undefined;
  return {
    metadata: { resourceVersion: pool.metadata.resourceVersion },
    status: Object.fromEntries(changes.map(([name, value]) => [name, value ?? null])),
  };
}
