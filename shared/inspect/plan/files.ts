import { apiVersionOf, describeKey, type Kind, type Manifest } from '../../kube/object.ts';
import { isInScope } from '../../kube/scope.ts';
import { type FileProblem, InvalidFiles } from '../../manifests/problems.ts';
import type { FileObject } from '../../manifests/read.ts';
import { checkFiles, nothingIn } from '../../manifests/render.ts';
import { SANDBOX_CONFIG, WORKER_POOL } from '../../substrate/pool.ts';
import { withoutNulls } from '../../substrate/pool-template.ts';
import type { Profile, TemplateSettings } from '../../substrate/profile.ts';
import { appliedSchema } from './kubectl-apply.ts';

export interface Proposal {
  manifest: Manifest;
  locate: FileObject['locate'];
}

/** The pools in these files, with `render`'s checks, and the SandboxConfigs that they may depend on. */
export async function readProposals(
  filenames: readonly string[],
  stdin: AsyncIterable<Buffer>,
  settings: TemplateSettings,
): Promise<{ proposals: Proposal[]; warnings: FileProblem[] }> {
  const { objects, sources, warnings } = await checkFiles(filenames, stdin, settings);
  const pools = sources.map(({ object }) => object).filter(({ kind }) => kind === WORKER_POOL.kind);
  const configs = objects.filter(
    ({ kind, apiVersion }) => kind === SANDBOX_CONFIG.kind && apiVersion === apiVersionOf(SANDBOX_CONFIG),
  );
  const proposals = [...configs, ...pools].map(({ body, locate, repeats }) => {
    const { data: manifest, error } = appliedSchema.safeParse(withoutNulls(body));
    const problems = [...repeats(), ...(error?.issues ?? [])];
    if (!manifest || problems.length > 0) throw new InvalidFiles(problems.map(locate));
    return { manifest, locate };
  });
  if (proposals.length === 0)
    throw nothingIn(filenames, warnings, 'nothing to plan: no WorkerPool or SandboxConfig');
  return { proposals, warnings };
}

interface Destination {
  profile: Profile;
  /** From `-n`. */
  namespace: string | undefined;
  defaultNamespace: string;
  namespaces: readonly string[] | undefined;
}

/** Gives each its kind, and its namespace by kubectl's rules. Of two with one name, the later stands. */
export function place(proposals: readonly Proposal[], to: Destination): (Proposal & { kind: Kind })[] {
  const served = apiVersionOf(to.profile.poolKind);
  const problems: FileProblem[] = [];
  const placed = new Map<string, Proposal & { kind: Kind }>();
  for (const { manifest, locate } of proposals) {
    const kind = manifest.kind === SANDBOX_CONFIG.kind ? SANDBOX_CONFIG : to.profile.poolKind;
    const namespace = kind.namespaced
      ? manifest.metadata.namespace || to.namespace || to.defaultNamespace
      : undefined;
    const refuse = (path: string[], message: string) => problems.push(locate({ path, message }));
    if (manifest.apiVersion !== served) refuse(['apiVersion'], `this cluster serves ${served}`);
    if (namespace && to.namespace && namespace !== to.namespace)
      refuse(['metadata', 'namespace'], `is ${namespace}, but -n is ${to.namespace}`);
    else if (!isInScope(namespace, to))
      refuse(['metadata', 'namespace'], `${namespace} is not among --namespaces`);
    const metadata = { ...manifest.metadata, namespace };
    placed.set(describeKey(metadata), { kind, manifest: { ...manifest, metadata }, locate });
  }
  if (problems.length > 0) throw new InvalidFiles(problems);
  return [...placed.values()];
}
