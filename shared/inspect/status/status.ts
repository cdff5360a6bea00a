import { messageOf } from '../../basics/describe.ts';
import { type ControllerName, selectedControllers } from '../../config/controller-names.ts';
import { queuedAmong } from '../../config/groups/http.ts';
import type { Ateapi } from '../../controllers/worker/ateapi.ts';
import { listConfigs } from '../../controllers/workerpool/observe.ts';
import { hasStatus, isNotServed } from '../../kube/errors.ts';
import { DEPLOYMENT, EVENT, NETWORK_POLICY } from '../../kube/kinds.ts';
import type { Kind, KubeObject, ObjectName, Selection } from '../../kube/object.ts';
import { describeKey } from '../../kube/object.ts';
import { objectsIn } from '../../kube/scope.ts';
import type { Depth } from '../../queue/queue.ts';
import type { Context } from '../../runtime/controller.ts';
import { whyIdle } from '../../runtime/served.ts';
import { POOL_LABEL, WORKER_POOL } from '../../substrate/pool.ts';
import { dnsSubdomainSchema } from '../../substrate/pool-template.ts';
import type { Profile, ProfileName } from '../../substrate/profile.ts';
import { DNS_EGRESS_POLICY } from '../../substrate/v1/settings.ts';
import type { Connection } from '../../wiring/cluster.ts';
import { watchesOf } from '../../wiring/declarations.ts';
import { sqsQueueOf } from '../../wiring/queues.ts';
import { substrateOf, templateSettingsOf } from '../../wiring/substrate.ts';
import { inContext, namespacesOf, type Request, whyNoAteapi } from '../request.ts';
import { type PoolStatus, statusOfPool, type Warning, warningSchema } from './pool.ts';

const READ_MS = 120_000;

export interface ControllerStatus {
  name: string;
  /** Why it does nothing on this cluster. */
  idle?: string;
  /** Absent where it has no SQS queue. */
  queue?: Depth;
}

export interface Status {
  /** Absent where the cluster serves no WorkerPool. */
  profile: ProfileName | undefined;
  pools: PoolStatus[];
  controllers: ControllerStatus[];
  /** What was left out for want of access. */
  notes: string[];
  /** What could not be read, and is missing above. */
  errors: string[];
}

interface StatusRequest extends Request {
  pool?: string;
  allNamespaces?: boolean;
}

/** Each call of the result reads afresh, over the same connections. */
export async function statusReader(
  request: StatusRequest,
  connection: Connection,
): Promise<() => Promise<Status>> {
  const { settings, progress } = request;
  if (request.pool !== undefined && !dnsSubdomainSchema.safeParse(request.pool).success)
    throw new Error(`"${request.pool}" is not the name of a pool; give its namespace with -n`);
  const unasked = whyNoAteapi(settings);
  const ateapi = unasked
    ? undefined
    : await (await import('../../wiring/ateapi.ts')).connectAteapi(settings, connection);
  const isInDefault = request.pool !== undefined && !request.allNamespaces;
  const namespaces = namespacesOf(request) ?? (isInDefault ? [connection.defaultNamespace] : undefined);

  return () =>
    inContext({ ...connection, namespaces }, READ_MS, async (context) => {
      const errors: string[] = [];
      const notes = ateapi ? [] : [`Workers are not counted: ${unasked}.`];
      const orError = <T>(read: Promise<T>) => read.catch((error) => void errors.push(messageOf(error)));
      progress('Reading the pools');
      const profile = await substrateOf(settings).profile(context).catch(unlessNotServed);
      const [pools, registered, controllers] = await Promise.all([
        profile ? readPools(request, profile, context, notes) : [],
        profile && ateapi && orError(countWorkers(ateapi, context)),
        Promise.all(
          selectedControllers(request).map((name) => readController(name, request, context, orError)),
        ),
      ]);
      if (request.pool !== undefined && pools.length === 0) {
        const where = namespaces ? `namespace ${namespaces.join(', ')}` : 'any namespace';
        errors.push(`there is no WorkerPool ${request.pool} in ${where}`);
      }
      const counted = pools.map((pool) => ({
        ...pool,
        registered: registered && (registered.get(describeKey(pool)) ?? 0),
      }));
      return { profile: profile?.name, pools: counted, controllers, notes, errors: errors.sort() };
    });
}

type OrError = <T>(read: Promise<T>) => Promise<T | undefined>;

function unlessNotServed(error: unknown): undefined {
  if (!isNotServed(error)) throw error;
}

async function readController(
  name: ControllerName,
  request: Request,
  { kube, signal }: Context,
  orError: OrError,
): Promise<ControllerStatus> {
  const { settings } = request;
  const hasQueue =
    settings.queueUrlPrefix && queuedAmong(request.controllers, request.settings).includes(name);
  const [idle, queue] = await Promise.all([
    whyIdle(kube, watchesOf(name, settings).watches),
    hasQueue ? orError(sqsQueueOf(settings, name).depth(signal)) : undefined,
  ]);
  return { name, idle, queue };
}

async function readPools(
  { pool: only, settings, progress }: StatusRequest,
  profile: Profile,
  context: Context,
  notes: string[],
): Promise<PoolStatus[]> {
  const { kube, now } = context;
  async function index(kind: Kind, selection: Selection) {
    const objects = new Map<string, KubeObject>();
    for await (const object of objectsIn(context, kube, kind, selection))
      objects.set(describeKey(object.metadata), object);
    return objects;
  }
  /** A stranger's object of the same name has no label, so the list does not show it. */
  async function finderOf(kind: Kind, pools: Map<string, KubeObject>) {
    const listed = pools.size > 1 ? await index(kind, { labelSelector: POOL_LABEL }) : undefined;
    return async (name: ObjectName) => listed?.get(describeKey(name)) ?? kube.get(kind, name);
  }

  const pools = await index(profile.poolKind, {
    fieldSelector: only === undefined ? undefined : `metadata.name=${only}`,
  });
  if (pools.size === 0) return [];
  progress(`Reading the children of ${pools.size} pools`);
  const [deploymentNamed, policyNamed, configs, warnings] = await Promise.all([
    finderOf(DEPLOYMENT, pools),
    finderOf(NETWORK_POLICY, pools),
    listConfigs(profile, context),
    readWarnings(context).catch((error) => {
      // The controller's own account may not, and only its pod may be able to reach ateapi.
      if (!hasStatus(error, 403)) throw error;
      notes.push('Events may not be listed, so a hold or a refusal shows only where pools store conditions.');
    }),
  ]);
  const template = { ...templateSettingsOf(settings), dnsEgressPolicy: DNS_EGRESS_POLICY };
  const rendering = { profile, settings: template, autoRollout: false };
  async function statusOf(pool: KubeObject): Promise<PoolStatus> {
    const { namespace, name, uid } = pool.metadata;
    const facts = {
      pool,
      deployment: await deploymentNamed({ namespace, name }),
      policyNamed: (policy: string) => policyNamed({ namespace, name: policy }),
      configs,
      warnings: warnings?.get(uid) ?? [],
    };
    return statusOfPool(facts, rendering, now());
  }
  const statuses: PoolStatus[] = [];
  for (const waiting = [...pools.values()]; waiting.length > 0; )
    statuses.push(...(await Promise.all(waiting.splice(0, settings.concurrency).map(statusOf))));
  return statuses;
}

async function readWarnings(context: Context): Promise<Map<string, Warning[]>> {
  const selection = { fieldSelector: `type=Warning,regarding.kind=${WORKER_POOL.kind}` };
  const byPool = new Map<string, Warning[]>();
  for await (const event of objectsIn(context, context.kube, EVENT, selection)) {
    const { data: warning } = warningSchema.safeParse(event);
    if (warning) byPool.set(warning.regarding.uid, [...(byPool.get(warning.regarding.uid) ?? []), warning]);
  }
  for (const warnings of byPool.values()) warnings.sort((a, b) => b.eventTime.localeCompare(a.eventTime));
  return byPool;
}

async function countWorkers(ateapi: Ateapi, context: Context): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for await (const page of (await ateapi.workers(context)).registry.list()) {
    for (const { namespace, pool: name } of page) {
      const key = describeKey({ namespace, name });
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
  }
  return counts;
}
