import { expect, test } from 'vitest';
import { kubeconfigs } from '../../support/cluster.ts';
import { untilLogged } from '../../support/daemon.ts';
import { refusal } from '../../support/fault-proxy.ts';
import { operatorLab } from '../../support/operator.ts';
import { runProcess, startProcess } from '../../support/process.ts';

const ofNamespace = ({ path }) => path === '/api/v1/namespaces/ate-system';
const isWrite = ({ method, query }) => method !== 'GET' && !query.dryRun;

/** Other tests need ate-system, so the proxy gives what the API server says of a namespace that is not there. */
async function installedElsewhere() {
  const operator = await operatorLab();
  const { lab, proxy } = operator;
  const moved = await lab.processWith({ ATE_SYSTEM_NAMESPACE: 'elsewhere' });
  await lab.createPool('pool');
  await moved.reconcile('networkpolicy', 'pool');
  const absent = refusal(404, 'NotFound', 'namespaces "ate-system" not found');
  const body = { ...absent.body, details: { name: 'ate-system', kind: 'namespaces' } };
  const restore = proxy.inject(ofNamespace, { ...absent, body });
  const router = async () =>
    Object.values((await lab.policies('pool'))[0].spec.ingress[0].from[0].namespaceSelector.matchLabels)[0];
  return { ...operator, restore, router, env: { ...operator.env, ATE_CONTROLLERS: 'networkpolicy' } };
}

test('a sweep writes nothing where the default system namespace does not exist, and says why', async () => {
  const { proxy, env, router } = await installedElsewhere();

  const { status, output } = await runProcess(['sweep'], {
    ...env,
    ATE_CONTROLLERS: 'workerpool,networkpolicy,egress-trust',
  });

  expect(proxy.requests.filter(isWrite)).toEqual([]);
  expect(await router()).toBe('elsewhere');
  expect(status).toBe(1);
  expect(output).toMatch(/^error: .*3 left undone.*no namespace ate-system.*--system-namespace/m);
  expect(await runProcess(['plan'], env)).toMatchObject({
    status: 2,
    output: expect.stringContaining('no namespace ate-system'),
  });
});

test('nor does a process that watches', async () => {
  const { lab, proxy, env } = await installedElsewhere();
  const running = await startProcess([], env);
  await untilLogged(running, 'sweep blocked');

  await lab.createPool('later');

  await untilLogged(running, 'reconcile blocked');
  expect(proxy.requests.filter(isWrite)).toEqual([]);
});

test('nor a sweep that gets no answer about the namespace', async () => {
  const { proxy, env, restore, router } = await installedElsewhere();
  restore();
  proxy.inject(ofNamespace, refusal(500, 'InternalError'));
  expect((await runProcess(['sweep'], env)).status).toBe(1);
  expect(await router()).toBe('elsewhere');
});

test.each([
  ['it is given', { ATE_SYSTEM_NAMESPACE: 'ate-system' }],
  ['our roles may not read namespaces', { ATE_KUBECONFIG: kubeconfigs.all }],
])('a sweep takes ate-system on trust when %s', async (_name, more) => {
  const { env, router } = await installedElsewhere();
  expect((await runProcess(['sweep'], { ...env, ...more })).status).toBe(0);
  expect(await router()).toBe('ate-system');
});
