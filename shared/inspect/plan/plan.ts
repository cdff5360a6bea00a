import { messageOf } from '../../basics/describe.ts';
import { type ControllerName, selectedControllers } from '../../config/controller-names.ts';
import { concurrencyOf } from '../../config/groups/process.ts';
import { required } from '../../config/settings.ts';
import { acceptanceIn } from '../../controllers/pool/annotations.ts';
import { SUSPENDED } from '../../controllers/workerpool/status.ts';
import { DEPLOYMENT } from '../../kube/kinds.ts';
import { describeKey, type KubeObject, nameOf } from '../../kube/object.ts';
import { describeFileProblem } from '../../manifests/problems.ts';
import type { Context, Controller } from '../../runtime/controller.ts';
import { createDispatch } from '../../runtime/dispatch.ts';
import { type Message, sweepMessage, wakeMessage } from '../../runtime/message.ts';
import type { Notice } from '../../runtime/notice.ts';
import type { Dispatch } from '../../runtime/outcome.ts';
import { runToEnd } from '../../runtime/run-to-end.ts';
import { whyIdle } from '../../runtime/served.ts';
import type { ProfileName } from '../../substrate/profile.ts';
import type { Connection } from '../../wiring/cluster.ts';
import { controllerOf } from '../../wiring/controllers.ts';
import { watchesOf } from '../../wiring/declarations.ts';
import { substrateOf } from '../../wiring/substrate.ts';
import { byText, inContext, type Request, whyNoAteapi } from '../request.ts';
import { changeOf, type ObjectChange } from './changes.ts';
import { type Proposal, place } from './files.ts';
import { applyAsItsOwnerDoes } from './kubectl-apply.ts';
import { idOf, type Rehearsal, rehearse } from './rehearsal.ts';
import { recordingAteapi, type WorkerChange } from './workers.ts';

const DETECT_MS = 30_000;

export interface Remark {
  subject: string;
  reason: string;
  note: string;
}

export interface Plan {
  profile: ProfileName;
  changes: ObjectChange[];
  /** Changes to a Deployment that wait for `accept` in the pool's annotation. */
  held: (ObjectChange & { accept: string | undefined })[];
  workers: WorkerChange[];
  /** Removals of Workers that wait for an operator. */
  withheld: string[];
  warnings: Remark[];
  /** What cannot be applied or could not be judged, so that the plan is incomplete. */
  errors: Remark[];
  skipped: { controller: string; reason: string }[];
}

interface PlanRequest extends Request {
  /** Only these, as if they had been applied. */
  proposals?: readonly Proposal[];
  allowMassRemoval?: boolean;
}

/** As `kubectl diff` has it. */
export function exitStatusOf({ changes, held, workers, withheld, errors }: Plan): number {
  if (errors.length > 0) return 2;
  return changes.length + held.length + workers.length + withheld.length > 0 ? 1 : 0;
}

/** Decides nothing itself: it runs the real controllers, with clients that record instead of writing. */
export async function makePlan(request: PlanRequest, connection: Connection): Promise<Plan> {
  const { settings, namespace, progress } = request;
  progress('Asking the cluster for its release');
  const served = await inContext(connection, DETECT_MS, substrateOf(settings).profile);
  const profile = served.name;
  const { names, skipped } = await controllersToRun(request, connection);
  if (profile === 'v1' && names.includes('workerpool'))
    required(
      settings,
      'dnsEgressPolicy',
      'on profile v1; atecontroller doctor prints the flags of the running controller',
    );

  const plan: Plan = {
    profile,
    changes: [],
    held: [],
    workers: [],
    withheld: [],
    warnings: [],
    errors: [],
    skipped,
  };
  const rehearsal = rehearse(connection.kube);
  const placed = place(request.proposals ?? [], { ...connection, profile: served, namespace });
  const supposed = await supposeApplied(placed, rehearsal, plan, progress);

  const workers = new Map<string, WorkerChange>();
  const notices: Notice[] = [];
  let started = 0;
  async function rehearseController(name: ControllerName): Promise<void> {
    // It gets the real client only to find ateapi and to ask for a token, which stores nothing.
    const controller = await controllerOf(name, settings, connection, (ateapi) =>
      recordingAteapi(ateapi, workers),
    );
    const dispatch = createDispatch(overheard(controller, notices), { ...connection, kube: rehearsal.kube });
    const counting: Dispatch = (message, deadline) => {
      progress(message.type === 'sweep' ? `Comparing for ${name}` : `Dry run ${++started}`);
      return dispatch(message, deadline);
    };
    const first = request.proposals ? wokenBy(supposed, controller) : sweepFor(name, request);
    for (const { message, outcome } of await runToEnd(first, counting, concurrencyOf(settings, name))) {
      if (outcome.type === 'done' || notices.some(({ note }) => note === outcome.note)) continue;
      const subject = message.type === 'sweep' ? name : `${name} ${describeKey(message.key)}`;
      if (outcome.reason === 'RemovalsWithheld') plan.withheld.push(outcome.note);
      else plan.errors.push({ subject, reason: outcome.reason, note: outcome.note });
    }
  }
  await Promise.all(names.map(rehearseController));

  const byName = byText((change: ObjectChange) => `${change.namespace ?? ''} ${change.name}`);
  addNotices(plan, notices, rehearsal);
  plan.held.sort(byName);
  plan.changes = [...rehearsal.writes.values()].flatMap((write) => changeOf(write) ?? []).sort(byName);
  plan.workers = [...workers.values()].sort(byText((worker) => `${worker.namespace} ${worker.pod}`));
  for (const remarks of [plan.warnings, plan.errors]) remarks.sort(byText(({ subject }) => subject));
  return plan;
}

async function supposeApplied(
  placed: ReturnType<typeof place>,
  rehearsal: Rehearsal,
  { errors }: Plan,
  progress: Request['progress'],
): Promise<KubeObject[]> {
  const supposed: KubeObject[] = [];
  for (const { kind, manifest, locate } of placed) {
    const subject = idOf(kind.kind, manifest.metadata);
    progress(`Checking ${subject}`);
    try {
      supposed.push(rehearsal.suppose(await applyAsItsOwnerDoes(rehearsal.kube, kind, manifest)));
    } catch (error) {
      const note = describeFileProblem(locate({ path: [], message: messageOf(error) }));
      errors.push({ subject, reason: 'NotApplied', note });
    }
  }
  return supposed;
}

async function controllersToRun(request: PlanRequest, { kube }: Connection) {
  const { settings } = request;
  const names: ControllerName[] = [];
  const skipped: Plan['skipped'] = [];
  for (const controller of selectedControllers(request)) {
    const unasked = controller === 'worker' ? whyNoAteapi(settings) : undefined;
    // "No changes" would read as leave to remove the Workers.
    if (unasked && request.allowMassRemoval)
      throw new Error(`--allow-mass-removal cannot list Workers: ${unasked}`);
    const reason = unasked ?? (await whyIdle(kube, watchesOf(controller, settings).watches));
    if (reason) skipped.push({ controller, reason });
    else names.push(controller);
  }
  return { names, skipped };
}

function sweepFor(controller: string, { namespace, allowMassRemoval }: PlanRequest): Message {
  return sweepMessage(controller, { scope: namespace ? { namespace } : undefined, allowMassRemoval });
}

/** What the relay would send to this controller on seeing these objects. */
function wokenBy(objects: readonly KubeObject[], { name, watches }: Controller): Message[] {
  return objects
    .flatMap((object) =>
      watches.flatMap(({ kind, wakes }) => (kind.kind === object.kind ? wakes(object) : [])),
    )
    .map((wake) => wakeMessage(name, wake));
}

/** Its notices come to us, and never become Events. */
function overheard(controller: Controller, notices: Notice[]): Controller {
  const listening = (context: Context): Context => ({
    ...context,
    notify: (notice) => void notices.push(notice),
  });
  return {
    ...controller,
    reconcile: (key, context) => controller.reconcile(key, listening(context)),
    sweep: (request, context) => controller.sweep(request, listening(context)),
  };
}

function addNotices(plan: Plan, notices: readonly Notice[], { trials }: Rehearsal): void {
  // A reconcile that read again after a conflict may have given a notice twice.
  const distinct = new Map(
    notices.map((notice) => [`${notice.regarding.metadata.uid} ${notice.note}`, notice]),
  );
  for (const { type, regarding, reason, note, action } of distinct.values()) {
    const trial = reason === 'RolloutHeld' && trials.get(idOf(DEPLOYMENT.kind, nameOf(regarding)));
    const change = trial && changeOf(trial);
    const remark = { subject: idOf(regarding.kind, regarding.metadata), reason, note };
    if (change) plan.held.push({ ...change, accept: acceptanceIn(note) });
    else if (type === 'Warning')
      plan[action?.startsWith('Apply') || reason.startsWith('Unsupported') ? 'errors' : 'warnings'].push(
        remark,
      );
    else if (reason === SUSPENDED.reason) plan.warnings.push(remark);
  }
}
