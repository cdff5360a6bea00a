import { expect, test } from 'vitest';
import { runProcess } from '../../support/process.ts';

test.each([
  ['status plan', 1],
  ['sweep -n plan', 1],
  ['-n plan sweep', 1],
  ['--context plan status', 1],
  ['render -f plan', 1],
  ['plan', 2],
  ['-n status plan', 2],
  ['--leader-elect plan', 2],
  ['-n Not_A_Name plan', 2],
  ['-f pool.yaml plan', 2],
  ['plan --no-such-flag', 2],
])('%s fails with %i', async (args, status) => {
  expect(await runProcess(args.split(' '), { ATE_KUBECONFIG: 'no-such-file' })).toMatchObject({ status });
});
