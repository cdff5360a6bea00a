import {
  type Context,
  isDeleting,
  type KubeObject,
  type Manifest,
  nameOf,
  parseInput,
  refusalIn,
} from 'atecontroller';
import { AGENT_ACTION, childMetadata, derivedName, INSTALLATION, RETRY, retryOf, runNameOf } from './api.ts';
import { referencesSchema } from './config.ts';
import { HOLD, letRun, readChild, recordOf } from './once.ts';
import { yamlFile } from './run.ts';
import { adding, isFinished, type Status, statusOf, syncStatus } from './status.ts';

const FILE = 'installation.yaml';
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const DELETED = {
  type: 'Failed',
  reason: 'ActionDeleted',
  message: `The AgentAction was deleted before it was seen to finish. To run it again, change the annotation ${RETRY}.`,
};

export interface Delegation {
  status: Status;
  action?: KubeObject;
  refusal?: string;
}

/** Sees to it that this generation has its action, with this retry value. A new run waits for `report`. */
export async function delegate(installation: KubeObject, context: Context): Promise<Delegation> {
  const { kube } = context;
  const { namespace, generation } = installation.metadata;
  const name = derivedName(installation, generation);
  const retry = retryOf(installation);
  const following = (action: KubeObject): Delegation => {
    const { job, conditions } = statusOf(action);
    // Just after a retry, the action still reports its earlier run.
    const isCurrent = job?.name === runNameOf(action);
    return { action, status: { action: recordOf(action), retry, conditions: isCurrent ? conditions : [] } };
  };

  const stored = statusOf(installation);
  const recorded = stored.action?.name === name && stored.retry === retry ? stored.action : undefined;
  const action = await readChild(kube, AGENT_ACTION, { namespace, name }, recorded);
  if (!action && recorded) {
    const facts = isFinished(stored.conditions) ? [] : [DELETED];
    return { status: { ...stored, conditions: adding(stored.conditions, facts, installation, context) } };
  }
  if (action && (action.metadata.annotations?.[RETRY] ?? '') === retry) return following(action);

  // Had the installation changed since our read, we could start work that it no longer asks for.
  const { resourceVersion } = installation.metadata;
  await kube.patch(
    INSTALLATION,
    nameOf(installation),
    { metadata: { resourceVersion } },
    { subresource: 'status' },
  );
  try {
    if (!action) return following(await kube.create(AGENT_ACTION, actionFor(installation, name)));
    const metadata = {
      resourceVersion: action.metadata.resourceVersion,
      annotations: { ...HOLD, [RETRY]: retry || null },
    };
    return following(await kube.patch(AGENT_ACTION, nameOf(action), { metadata }));
  } catch (error) {
    return { status: { conditions: [] }, refusal: `The AgentAction cannot be written: ${refusalIn(error)}` };
  }
}

/** Writes the status, which records the action, and then lets that action run. */
export async function report(installation: KubeObject, { status, action }: Delegation, context: Context) {
  await syncStatus(context, INSTALLATION, installation, status);
  if (action) await letRun(context.kube, AGENT_ACTION, action);
}

function actionFor(installation: KubeObject, name: string): Manifest {
  const { agentConfig, porterConfig, ...spec } = parseInput(
    referencesSchema.loose(),
    installation.spec,
    'InvalidSpec',
  );
  const {
    [LAST_APPLIED]: _applied,
    [RETRY]: retry,
    ...annotations
  } = installation.metadata.annotations ?? {};
  return {
    apiVersion: installation.apiVersion,
    kind: AGENT_ACTION.kind,
    metadata: {
      ...childMetadata(installation, name),
      annotations: { ...annotations, ...HOLD, ...(retry && { [RETRY]: retryOf(installation) }) },
    },
    spec: {
      agentConfig,
      porterConfig,
      args: ['installation', 'apply', FILE],
      files: { [FILE]: yamlFile(isDeleting(installation) ? { ...spec, uninstalled: true } : spec) },
    },
  };
}
