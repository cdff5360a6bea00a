import type { Environment } from '../basics/environment.ts';
import { envOf, SETTINGS } from './settings.ts';

const BLANK = /^\s*(#.*)?$/;
const ASSIGNMENT = /^\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"\s*|'([^']*)'\s*|([^"'#\s][^#]*))?(?:#.*)?$/;

/**
 * The variables of a dotenv file, one to a line. An error gives the line's number but none of its value,
 * which may be a secret.
 */
export function parseSettingsFile(content: string): Environment {
  const known = new Set(SETTINGS.map(({ env }) => env));
  const variables: Record<string, string> = {};
  for (const [index, line] of content.split(/\r?\n/).entries()) {
    if (BLANK.test(line)) continue;
    const problem = (text: string) => new Error(`line ${index + 1}: ${text}`);
    const [, name, doubleQuoted, singleQuoted, bare = ''] = ASSIGNMENT.exec(line) ?? [];
    if (!name) throw problem('is not NAME=VALUE');
    if (!name.startsWith('ATE_')) continue;
    if (!known.has(name)) throw problem(`${name} is not a setting`);
    if (name === envOf('settingsFile')) throw problem('one settings file cannot name another');
    variables[name] = doubleQuoted ?? singleQuoted ?? bare.trim();
  }
  return variables;
}
