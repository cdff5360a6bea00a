import { expect, test } from 'vitest';
import { CONTROLLER_NAMES, selectedControllers } from '../../../shared/config/controller-names.ts';
import { readSettings } from '../../../shared/config/settings.ts';
import { workerController } from '../../../shared/controllers/worker/controller.ts';
import { CLUSTER_ONLY } from '../../../shared/wiring/declarations.ts';
import { substrateOf } from '../../../shared/wiring/substrate.ts';

// The scheduled function selects by name, so that it need not load the declarations.
test.each(CONTROLLER_NAMES)('--namespaces leaves %s out only if it is declared cluster-wide', (name) => {
  const declare = { ...CLUSTER_ONLY, worker: workerController }[name];
  const { clusterWide = false } = declare(substrateOf(readSettings({})));
  expect(selectedControllers({ namespaces: ['a'] }).includes(name)).toBe(!clusterWide);
});
