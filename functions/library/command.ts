import { envOf, SETTINGS, type SettingName } from '../../shared/config/settings.ts';
import type { Controller } from '../../shared/runtime/controller.ts';
import { catalogOf } from '../../shared/wiring/catalog.ts';

const GENERAL_GROUPS = ['Process', 'Delivery and webhooks', 'Cluster', 'Leader election', 'AWS'];
const ONLY_FOR_SUBSTRATE: readonly string[] = ['profile', 'workerSyncConcurrency'] satisfies SettingName[];

/**
 * Makes this process a command that runs the controllers: in one process, or as `relay`, `work`, `serve` or
 * `sweep`. It reads the process's arguments and variables, and ends the process. `name` also names its Lease.
 */
export async function runCommand(name: string, controllers: readonly Controller[]): Promise<never> {
  const { createProgram, execute } = await import('../cli/program.ts');
  const controllerNames = controllers.map((controller) => controller.name);
  const reworded: Record<string, object> = {
    controllers: {
      help: `Which of ${controllerNames.join(', ')} to run. Without it: all, or with --namespaces all that are not cluster-wide`,
    },
    namespaces: { help: 'Watch and reconcile only in these namespaces' },
    leaderElectResourceName: { default: name },
    leaderElectResourceNamespace: { help: "The Lease's namespace. Without it: POD_NAMESPACE, or default" },
  };
  const product = {
    name,
    description: `Runs ${controllerNames.join(', ')}.`,
    controllerNames,
    settings: SETTINGS.filter(
      (each) => GENERAL_GROUPS.includes(each.group) && !ONLY_FOR_SUBSTRATE.includes(each.name),
    ).map((each) => ({ ...each, ...reworded[each.name] })),
    defaults: {
      [envOf('leaderElectResourceName')]: name,
      [envOf('leaderElectResourceNamespace')]: process.env.POD_NAMESPACE || 'default',
    },
    catalog: async () => catalogOf(controllers),
  };
  return execute(createProgram(product).program, product);
}
