import type { FieldProblem } from '../basics/describe.ts';
import { isRecord } from '../basics/digest.ts';
import { CA_POOL_SECRET, trustBundle } from '../controllers/egress-trust/bundle.ts';
import { SECRET } from '../kube/kinds.ts';
import { apiVersionOf, type Manifest } from '../kube/object.ts';
import { Failure, InvalidInput } from '../runtime/failure.ts';
import { WORKER_POOL } from '../substrate/pool.ts';
import type { TemplateSettings } from '../substrate/profile.ts';
import { PROFILES, profileFor } from '../substrate/profiles.ts';
import { parsePoolIdentity } from './pool-file.ts';
import type { FileObject } from './read.ts';

/** With no cluster to ask, the version that upstream writes. */
const BUNDLE_VERSION = 'v1beta1';

interface Children {
  items: Manifest[];
  problems: FieldProblem[];
  /** Why an object that looks like ours gives nothing. */
  skipped?: FieldProblem;
}

/** What the controllers would write for an object. Most kinds give nothing. */
export function childrenOf(object: FileObject, settings: TemplateSettings): Children {
  if (isMeantAsPool(object)) return childrenOfPool(object, settings);
  if (object.kind === SECRET.kind && object.apiVersion === apiVersionOf(SECRET)) {
    return childrenOfSecret(object, settings);
  }
  return { items: [], problems: [] };
}

/** A pool whose kind is misspelt must be reported, not passed over as unrelated. */
function isMeantAsPool({ apiVersion, kind, body: { spec } }: FileObject): boolean {
  if (kind.toLowerCase() === WORKER_POOL.kind.toLowerCase()) return true;
  return profileFor(apiVersion) !== undefined && isRecord(spec) && 'workerImage' in spec;
}

function childrenOfPool(object: FileObject, settings: TemplateSettings): Children {
  const profile = profileFor(object.apiVersion);
  if (!profile) return unsupportedPool(object.apiVersion);
  const problems = object.repeats();
  if (object.kind !== WORKER_POOL.kind)
    problems.push({ path: ['kind'], message: `must be ${WORKER_POOL.kind}` });
  const pool = attempt(problems, () => parsePoolIdentity(object.body));
  const spec = attempt(problems, () => profile.parseSpec(object.body.spec));
  const policy = pool && attempt(problems, () => profile.networkPolicy(pool, settings));
  if (!pool || !spec || !policy) return { items: [], problems };
  const account = profile.serviceAccount(pool, spec);
  const deployment = attempt(problems, () => profile.deployment(pool, spec, settings));
  return { items: [account, deployment, policy].filter((item) => item !== undefined), problems };
}

/** Other projects have a kind of the same name. */
function unsupportedPool(apiVersion: string): Children {
  const group = /^(.+\..+)\//.exec(apiVersion)?.[1];
  const supported = PROFILES.map(({ poolKind }) => apiVersionOf(poolKind)).join(' or ');
  const problem = { path: ['apiVersion'], message: `${apiVersion} is not supported; use ${supported}` };
  return group && group !== WORKER_POOL.group
    ? { items: [], problems: [], skipped: problem }
    : { items: [], problems: [problem] };
}

function childrenOfSecret(object: FileObject, settings: TemplateSettings): Children {
  const { name, namespace } = isRecord(object.body.metadata) ? object.body.metadata : {};
  if (name !== CA_POOL_SECRET) return { items: [], problems: [] };
  const systemNamespace = PROFILES[0].systemNamespace(settings);
  if (namespace && namespace !== systemNamespace) {
    const message = `the CA pool is read only from ${systemNamespace}; see --system-namespace`;
    return { items: [], problems: [], skipped: { path: ['metadata', 'namespace'], message } };
  }
  const problems = object.repeats();
  const bundle = attempt(problems, () => trustBundle(object.body, BUNDLE_VERSION));
  return { items: bundle ? [bundle] : [], problems };
}

function attempt<T>(problems: FieldProblem[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (error instanceof InvalidInput) for (const problem of error.problems) problems.push(problem);
    else problems.push({ path: [], message: error.message });
    return undefined;
  }
}
