import {
  blocked,
  type Condition,
  type Context,
  conditionsIn,
  DONE,
  defineController,
  isDeleting,
  isTrue,
  type KubeObject,
  parseInput,
  refusalIn,
} from 'atecontroller';
import * as z from 'zod';
import { AGENT_ACTION, JOB, MANAGED, RETRY, runNameOf, triggersOf } from './api.ts';
import { resolveConfig } from './config.ts';
import { createUnlessThere, isHeld, letRun, readChild, recordOf } from './once.ts';
import { actionSpecSchema, objectsOfRun } from './run.ts';
import { adding, isFinished, statusOf, syncStatus, writeStatus } from './status.ts';

const count = z.number().default(0);
const countsSchema = z.object({ active: count, failed: count, succeeded: count }).prefault({});

const SCHEDULED = { type: 'Scheduled', reason: 'JobCreated' };
/** It may have done its work before it went, so only a person can ask for another. */
const DELETED = {
  type: 'Failed',
  reason: 'JobDeleted',
  message: `The Job was deleted before it was seen to finish. To run it again, change the annotation ${RETRY}.`,
};

/** Runs one Job for each generation and retry value of an AgentAction, and reports on it. */
export const agentAction = defineController({
  name: 'agentaction',
  for: { kind: AGENT_ACTION, fingerprint: triggersOf },
  owns: [{ kind: JOB, labelSelector: MANAGED, fingerprint: factsOf }],

  async reconcile(key, context) {
    const action = await context.kube.get(AGENT_ACTION, key);
    if (!action || isDeleting(action) || isHeld(action)) return DONE;
    const name = runNameOf(action);
    const stored = statusOf(action);
    const recorded = stored.job?.name === name ? stored.job : undefined;
    const job = await readChild(context.kube, JOB, { namespace: key.namespace, name }, recorded);
    if (job || !recorded) {
      const run = job
        ? follow(action, job, recorded ? stored.conditions : [], context)
        : start(action, context);
      return run.catch((error: unknown) =>
        blocked(context, action, {
          reason: 'JobRefused',
          note: `The Job cannot be started or reported on: ${refusalIn(error)}`,
        }),
      );
    }

    const conditions = adding(
      stored.conditions,
      isFinished(stored.conditions) ? [] : [DELETED],
      action,
      context,
    );
    await syncStatus(context, AGENT_ACTION, action, { job: recorded, conditions });
    return DONE;
  },
});

async function start(read: KubeObject, context: Context) {
  const { kube } = context;
  // Written even if it changes nothing: it conflicts if another message has recorded this run since our read.
  const action = await writeStatus(context, AGENT_ACTION, read, { conditions: [] });
  const spec = parseInput(actionSpecSchema, action.spec, 'InvalidSpec');
  const config = await resolveConfig(kube, action.metadata.namespace, spec);
  const { mounted, job } = objectsOfRun(action, spec, config);
  for (const [kind, body] of mounted) await createUnlessThere(kube, kind, body);
  return follow(action, await kube.create(JOB, job), [], context);
}

async function follow(action: KubeObject, job: KubeObject, before: Condition[], context: Context) {
  const conditions = adding(before, factsOf(job), action, context);
  await syncStatus(context, AGENT_ACTION, action, { job: recordOf(job), conditions });
  await letRun(context.kube, JOB, job, { suspend: false });
  return DONE;
}

function factsOf({ status }: KubeObject) {
  const { active, failed, succeeded } = countsSchema.parse(status);
  const conditions = conditionsIn(status);
  return [
    SCHEDULED,
    ...(active + failed + succeeded > 0 ? [{ type: 'Started', reason: 'JobStarted' }] : []),
    ...(isTrue(conditions, 'Complete') ? [{ type: 'Completed', reason: 'JobCompleted' }] : []),
    ...(isTrue(conditions, 'Failed') ? [{ type: 'Failed', reason: 'JobFailed' }] : []),
  ];
}
