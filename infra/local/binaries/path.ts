import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Environment } from '../child.ts';

export function pathOf(env: Environment): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
}

export function executableIn(directories: string[], name: string): string | undefined {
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
