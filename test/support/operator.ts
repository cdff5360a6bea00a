import { selectedControllers } from '../../shared/config/controller-names.ts';
import { readSettings } from '../../shared/config/settings.ts';
import { SILENCE } from '../../shared/inspect/request.ts';
import { formatLines } from '../../shared/terminal/lines.ts';
import { connect } from '../../shared/wiring/cluster.ts';
import { kubeconfigs, profileEnv } from './cluster.ts';
import { proxyFor } from './daemon.ts';
import { newLab } from './lab.ts';

export const plain = (lines) => formatLines(lines, false);

/** A lab, and an administrator who runs commands on it with the controllers' settings, through a proxy of their own. */
export async function operatorLab(options) {
  const [lab, proxy] = await Promise.all([newLab(options), proxyFor(kubeconfigs.admin)]);
  const env = {
    ATE_KUBECONFIG: proxy.kubeconfig,
    ATE_NAMESPACES: lab.namespace,
    ...profileEnv,
    ...lab.ateapi.env,
  };

  function request(more = {}) {
    const settings = readSettings({ ...env, ...more });
    return { settings, controllers: selectedControllers(settings), progress() {} };
  }

  return {
    lab,
    proxy,
    env,
    request,
    connect: ({ settings }) => connect(settings, {}, SILENCE),
    /** Has both of a pool's controllers act on it. */
    async reconcilePool(name, process = lab) {
      await process.reconcile('workerpool', name);
      await process.reconcile('networkpolicy', name);
      if (await lab.deployment(name)) await lab.settledDeployment(name);
    },
  };
}
