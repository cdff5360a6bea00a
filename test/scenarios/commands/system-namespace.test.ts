import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { kubeconfigs } from '../../support/cluster.ts';
import { refusal } from '../../support/fault-proxy.ts';
import { operatorLab } from '../../support/operator.ts';
import { runProcess } from '../../support/process.ts';
import { hideSystemNamespace, ofSystemNamespace } from '../../support/system-namespace.ts';

async function installedElsewhere() {
  const operator = await operatorLab();
  const { lab, proxy } = operator;
  const moved = await lab.processWith({ ATE_SYSTEM_NAMESPACE: 'elsewhere' });
  await lab.createPool('pool');
  await moved.reconcile('networkpolicy', 'pool');
  const restore = hideSystemNamespace(proxy);
  const router = async () =>
    Object.values((await lab.policies('pool'))[0].spec.ingress[0].from[0].namespaceSelector.matchLabels)[0];
  return { ...operator, restore, router, env: { ...operator.env, ATE_CONTROLLERS: 'networkpolicy' } };
}

test.each([
  ['by default', {}],
  ['from the shipped settings', { ATE_SETTINGS_FILE: resolve('infra/kubernetes/template/template.env') }],
])('a policy keeps its router if the system namespace, %s, does not exist', async (_name, more) => {
  const { env, router } = await installedElsewhere();
  const output = expect.stringMatching(
    /SettingMissing: The cluster has no namespace ate-system.*--system-namespace/,
  );
  expect(await runProcess(['plan'], { ...env, ...more })).toMatchObject({ status: 2, output });
  expect(await runProcess(['sweep'], { ...env, ...more })).toMatchObject({ status: 0, output });
  expect(await router()).toBe('elsewhere');
});

test('and if there is no answer about that namespace', async () => {
  const { proxy, env, restore, router } = await installedElsewhere();
  restore();
  proxy.inject(ofSystemNamespace, refusal(500, 'InternalError'));
  expect((await runProcess(['sweep'], env)).status).toBe(1);
  expect(await router()).toBe('elsewhere');
});

test('a pool with no policy gets one without that namespace', async () => {
  const { lab, env } = await installedElsewhere();
  await lab.createPool('later');
  await runProcess(['sweep'], env);
  expect(await lab.policies('later')).toHaveLength(1);
});

test('roles that may not read namespaces take the default on trust', async () => {
  const { env, router } = await installedElsewhere();
  expect((await runProcess(['sweep'], { ...env, ATE_KUBECONFIG: kubeconfigs.all })).status).toBe(0);
  expect(await router()).toBe('ate-system');
});
