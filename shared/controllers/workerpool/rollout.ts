import { changedFields, listPaths } from '../../basics/diff.ts';
import { digest, isRecord } from '../../basics/digest.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Problem } from '../../runtime/blocked.ts';
import { REVISION_ANNOTATION } from '../../substrate/deployment.ts';
import type { DeploymentManifest } from '../../substrate/profile.ts';
import { type StampDetails, stampOf } from '../child/stamp.ts';
import { ACCEPT_ROLLOUT, acceptCommand } from '../pool/annotations.ts';

type Render = (spec: unknown) => DeploymentManifest;

/** Leaves on the Deployment what it takes to tell, later, the pool's own edits from a change in us. */
export function stampFor(pool: KubeObject, render: Render): StampDetails {
  const { replicas: _replicas, template, ...rest } = isRecord(pool.spec) ? pool.spec : {};
  const { annotations: _annotations, ...shape } = isRecord(template) ? template : {};
  const basis = { ...rest, template: shape };
  return { generation: pool.metadata.generation, basis, renderer: rendererHash(basis, render) };
}

/** True if the spec of the last apply still gives the template that it gave then. */
export function rendersAsBefore(stored: KubeObject, render: Render): boolean {
  const { basis, renderer } = stampOf(stored) ?? {};
  return renderer !== undefined && rendererOf(basis, render) === renderer;
}

/** Undefined for a basis that is absent, or that can no longer be rendered. */
export function rendererOf(basis: StampDetails['basis'], render: Render): string | undefined {
  try {
    return basis && rendererHash(basis, render);
  } catch {
    return undefined;
  }
}

function rendererHash(basis: Record<string, unknown>, render: Render): string {
  return digest(render({ ...basis, replicas: 0 }).spec.template);
}

/**
 * The value that accepts this one rollout. Besides the new template it covers the revision that the rollout
 * starts from, so an annotation that is left behind cannot accept even the same change a second time.
 */
function acceptanceOf(body: DeploymentManifest, { metadata }: KubeObject): string {
  const revision = metadata.annotations?.[REVISION_ANNOTATION] ?? '1';
  // Always starts with a letter, or YAML might read it as a number.
  return `a${digest([body.spec.template, metadata.uid, revision]).slice(0, 11)}`;
}

export function isAccepted(pool: KubeObject, body: DeploymentManifest, stored: KubeObject): boolean {
  return pool.metadata.annotations?.[ACCEPT_ROLLOUT] === acceptanceOf(body, stored);
}

/** Compares the stored pod template with the one that a dry run of the body would store. */
export function holdOn(
  pool: KubeObject,
  body: DeploymentManifest,
  stored: KubeObject,
  dryRun: KubeObject,
): Problem | undefined {
  const paths = changedFields(templateOf(stored), templateOf(dryRun)).map(({ path }) => path.slice(0, 80));
  if (paths.length === 0) return undefined;
  const accept = acceptCommand(pool.metadata, acceptanceOf(body, stored));
  return {
    reason: 'RolloutHeld',
    action: 'ApplyDeployment',
    note: `Held: a change to the pod template that the pool did not ask for, which would replace every worker. Scaling works; template edits now wait. To accept it: ${accept} Or give the controller the settings that the template was made with. It differs in: ${listPaths(paths)}`,
  };
}

function templateOf({ spec }: KubeObject): unknown {
  return isRecord(spec) ? spec.template : undefined;
}
