import { describe, expect, test } from 'vitest';
import { withAddressList } from '../../infra/local/ateapi/layout.ts';
import { finishPod, restartContainers, setPodStatus } from '../../infra/local/kubelet/pod-steps.ts';
import { SUSPEND } from '../../shared/controllers/pool/annotations.ts';
import { DONE } from '../../shared/runtime/outcome.ts';
import { admin } from '../support/cluster.ts';
import { refusal } from '../support/fault-proxy.ts';
import { newLab } from '../support/lab.ts';
import { keyOf } from '../support/objects.ts';
import { ACTIVE, DRAINING, expectQuiet, isPodDelete, registeredPod } from '../support/workers.ts';

const REPLACING = { ATE_REPLACE_STALE_WORKERS: 'true' };
const inAMinute = () => new Date(Date.now() + 60_000);

const moveTo = (pod, ...addresses) =>
  setPodStatus(admin, pod, {
    podIP: addresses[0],
    podIPs: [{ $patch: 'replace' }, ...addresses.map((ip) => ({ ip }))],
  });

describe.for([
  {
    reason: 'WorkerRestarted',
    says: 'restarted',
    spoil: (pod) => restartContainers(admin, pod, inAMinute()),
  },
  { reason: 'WorkerAddressChanged', says: '127.0.1.9', spoil: (pod) => moveTo(pod, '127.0.1.9') },
])('$reason', ({ reason, says, spoil }) => {
  async function stalePod(options) {
    const registered = await registeredPod({ pod: { addresses: ['127.0.1.5'] }, ...options });
    await spoil(registered.pod);
    return registered;
  }

  test('is a warning and a metric, and labels go on updating on the same record', async () => {
    const { lab, sync, record } = await stalePod();
    const { uid } = record().metadata;
    expect((await lab.sweep('worker')).names).toEqual(['pod']);
    await lab.editPool('pool', { metadata: { labels: { tier: 'gold' } } });

    expect(await lab.during(sync)).toMatchObject({
      result: { type: 'blocked', reason },
      writes: ['UpdateWorker'],
    });
    expect(record()).toMatchObject({
      metadata: { uid },
      ip: '127.0.1.5',
      labels: { tier: 'gold' },
      status: { state: ACTIVE },
    });
    expect(lab.telemetry.points).toContainEqual({
      name: 'warnings_total',
      labels: { controller: 'worker', reason },
      value: 1,
    });
    expect((await lab.during(sync)).writes).toEqual([]);
    expect(await lab.warnings('pod')).toMatchObject([{ reason, note: expect.stringContaining(says) }]);
  });

  test('is repaired on request, but not while the pool is suspended', async () => {
    const { lab, pod, sync, record } = await stalePod({
      env: REPLACING,
      pool: { annotations: { [SUSPEND]: 'true' } },
    });
    expect(await lab.during(sync)).toMatchObject({ result: { reason }, writes: [] });

    await lab.editPool('pool', { metadata: { annotations: { [SUSPEND]: null } } });
    expect(await lab.during(sync)).toMatchObject({
      result: DONE,
      writes: [expect.stringMatching(/^DELETE .*\/pods\/pod$/), 'DrainWorker'],
    });
    expect(JSON.parse(lab.proxy.requests.find(isPodDelete).body)).toEqual({
      preconditions: { uid: pod.metadata.uid },
    });
    expect(await lab.warnings('pod')).toContainEqual(
      expect.objectContaining({ reason: 'StaleWorkerReplaced', note: expect.stringContaining(says) }),
    );
    expect(record().status.state).toBe(DRAINING);
    await expectQuiet(lab, sync);

    await finishPod(admin, pod);
    await sync();
    expect(record()).toBeUndefined();
  });
});

test('a repair drains first, says so if the pod may not be deleted, and carries on later', async () => {
  const { lab, pod, sync, record } = await registeredPod({ env: REPLACING });
  await moveTo(pod, '127.0.9.9');
  const denied = refusal(400, 'BadRequest', 'admission webhook "keep" denied the request');
  lab.proxy.inject(isPodDelete, denied, 1);
  expect(await sync()).toMatchObject({ type: 'blocked', reason: 'PodDeleteRefused' });
  expect(record().status.state).toBe(DRAINING);
  expect(await lab.warnings('pod')).toMatchObject([{ note: expect.stringContaining('"keep"') }]);

  expect((await lab.sweep('worker')).names).toEqual(['pod']);
  expect(await sync()).toEqual(DONE);
  expect((await lab.pods('pool'))[0].metadata.deletionTimestamp).toBeDefined();
});

test("a restart before the record was made, or a sidecar's, makes no Worker stale", async () => {
  const { lab, pod, sync } = await registeredPod({ env: REPLACING });
  const restarted = await restartContainers(admin, pod, new Date(Date.now() - 60_000));
  await expectQuiet(lab, sync);

  const containerStatuses = restarted.status.containerStatuses.map((status) =>
    status.name === 'sidecar' ? { ...status, state: { running: { startedAt: inAMinute() } } } : status,
  );
  await setPodStatus(admin, pod, { containerStatuses });
  await expectQuiet(lab, sync);
});

describe('a dual-stack pod', () => {
  const addresses = ['fd00::5', '127.0.1.5'];

  test('registers its primary address, with no false mismatch', async () => {
    const { lab, pod, sync, record } = await registeredPod({ pod: { addresses }, env: REPLACING });
    expect(record().ip).toBe('fd00::5');
    await expectQuiet(lab, sync);
    await moveTo(pod, ...addresses.toReversed());
    await expectQuiet(lab, sync);
  });

  test('keeps both addresses on a release that lists them, as nothing is written there', async () => {
    const lab = await newLab({ ateapi: { alter: withAddressList } });
    await lab.createPool('pool', { labels: { tier: 'gold' } });
    const pod = await lab.readyPod('pod', 'pool', { addresses });
    const inLab = { workerNamespace: lab.namespace };
    lab.ateapi.store.seed({ ...inLab, workerPod: 'pod', workerPodUid: pod.metadata.uid, ips: addresses });
    const podless = lab.ateapi.store.seed(inLab);

    const refused = { type: 'blocked', reason: 'UnsupportedAteapi' };
    expect(await lab.reconcile('worker', keyOf(pod))).toMatchObject(refused);
    const goneKey = { ...lab.named(podless.workerPod), uid: podless.workerPodUid };
    expect(await lab.reconcile('worker', goneKey)).toMatchObject(refused);
    expect(await lab.sweep('worker')).toMatchObject({ outcome: refused, followUps: [] });

    expect(lab.ateapi.calls).toEqual([]);
    expect(lab.ateapi.store.worker(pod.metadata.uid).ips).toEqual(addresses);
    expect(await lab.warnings('pod')).toMatchObject([
      { note: expect.stringMatching(/repeated string ips.*Supported: Substrate 1\.0/) },
    ]);
  });
});
