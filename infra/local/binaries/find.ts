import { accessSync, constants } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { messageOf } from '../../../shared/basics/describe.ts';
import type { Environment } from '../child.ts';
import { createTempDirectory } from '../teardown.ts';
import { CONDA_PACKAGES, CONDA_TOOLS, installWithConda } from './conda.ts';
import { ENVTEST_RELEASE, type EnvtestRelease, installEnvtest } from './envtest.ts';

export interface Binaries {
  etcd: string;
  apiServer: string;
  /** The envtest release has none. */
  controllerManager?: string;
  kubectl?: string;
}

interface FindOptions {
  env?: Environment;
  envtest?: EnvtestRelease;
  /** Told of each install before it starts. */
  say?: (line: string) => void;
}

interface Installer {
  label: string;
  destination: string;
  /** Puts the programs in `bin`. Whatever it leaves in `scratch` is removed. */
  install(directories: { bin: string; scratch: string }): Promise<void>;
}

/** Looks in KUBEBUILDER_ASSETS, the cache and PATH, and failing those fills the cache. */
export async function findBinaries({
  env = process.env,
  envtest = ENVTEST_RELEASE,
  say,
}: FindOptions = {}): Promise<Binaries> {
  if (env.KUBEBUILDER_ASSETS) {
    const assets = binariesIn([env.KUBEBUILDER_ASSETS]);
    if (assets) return assets;
    throw new Error(`KUBEBUILDER_ASSETS is ${env.KUBEBUILDER_ASSETS}, which lacks etcd or kube-apiserver`);
  }

  const cache = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'atecontroller');
  const condaCache = join(cache, CONDA_PACKAGES.join('_').replaceAll('=', '-'));
  const envtestCache = join(cache, `envtest-${envtest.version}`);
  const path = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const present = binariesIn([condaCache]) ?? binariesIn(path) ?? binariesIn([envtestCache]);
  if (present) return present;

  const installers: Installer[] = [
    ...CONDA_TOOLS.flatMap((name) => executableIn(path, name) ?? []).map(
      (tool): Installer => ({
        label: `conda-forge's packages, with ${tool}`,
        destination: condaCache,
        install: (directories) => installWithConda(tool, directories, env),
      }),
    ),
    {
      label: `the envtest ${envtest.version} release`,
      destination: envtestCache,
      install: (directories) => installEnvtest(envtest, directories),
    },
  ];
  const failures: string[] = [];
  for (const installer of installers) {
    say?.(`Installing the control plane in ${cache} from ${installer.label}`);
    try {
      return await installAtomically(installer);
    } catch (error) {
      failures.push(`- ${installer.label}: ${messageOf(error)}`);
    }
  }
  throw new Error(
    [
      'Found no etcd and kube-apiserver, and could not install them from:',
      ...failures,
      'Install micromamba and run this again. Or put etcd, and kube-apiserver, kube-controller-manager and',
      'kubectl of Kubernetes 1.34, on PATH or in a directory that KUBEBUILDER_ASSETS names.',
    ].join('\n'),
  );
}

/** The destination appears whole, by one rename. Of two installs at once, the later uses the earlier's. */
async function installAtomically({ destination, install }: Installer): Promise<Binaries> {
  await mkdir(dirname(destination), { recursive: true });
  const scratch = createTempDirectory(dirname(destination));
  try {
    const bin = join(scratch.path, 'bin');
    await mkdir(bin);
    await install({ bin, scratch: scratch.path });
    if (!binariesIn([bin])) throw new Error('it holds no etcd or no kube-apiserver');
    await rename(bin, destination).catch(() => undefined);
    const installed = binariesIn([destination]);
    if (!installed) throw new Error(`${destination} is incomplete; remove it`);
    return installed;
  } finally {
    await scratch.stop();
  }
}

function binariesIn(directories: string[]): Binaries | undefined {
  const etcd = executableIn(directories, 'etcd');
  const apiServer = executableIn(directories, 'kube-apiserver');
  if (!etcd || !apiServer) return undefined;
  return {
    etcd,
    apiServer,
    controllerManager: executableIn(directories, 'kube-controller-manager'),
    kubectl: executableIn(directories, 'kubectl'),
  };
}

function executableIn(directories: string[], name: string): string | undefined {
  return directories.map((directory) => join(directory, name)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
