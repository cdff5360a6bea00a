import { isAlias, isMap, isScalar, type ParsedNode, Scalar, type YAMLMap } from 'yaml';
import { isRecord } from '../basics/digest.ts';
import { MAX_DEPTH, MAX_FILE_BYTES, MAX_FILE_MIB, TOO_DEEP } from './limits.ts';
import { UnreadableFile } from './problems.ts';
import { plainScalar } from './scalar.ts';

/** What a value is reckoned to take besides its text. */
const BYTES_PER_VALUE = 16;
const TYPED_TAG = /^tag:yaml\.org,2002:(null|bool|int|float)$/;
const BINARY_TAG = 'tag:yaml.org,2002:binary';

/** A JSON value that knows where it, and each of its members, was written. */
export interface Located {
  value: unknown;
  line: number;
  members: ReadonlyMap<PropertyKey, Located>;
  /** Its key was already in the same map. */
  isRepeat?: boolean;
  depth: number;
  size: number;
}

const NO_MEMBERS: Located['members'] = new Map();

/** The line of the value at `path`, or of its nearest parent that exists. */
export function lineOf(located: Located, [step, ...rest]: readonly PropertyKey[]): number {
  const member = step === undefined ? undefined : located.members.get(step);
  return member ? lineOf(member, rest) : located.line;
}

export function repeatedKeys({ members }: Located): PropertyKey[][] {
  return [...members].flatMap(([key, member]) =>
    [...(member.isRepeat ? [[]] : []), ...repeatedKeys(member)].map((path) => [key, ...path]),
  );
}

/** Reads the documents of one file. An alias shares its anchor's value, so nothing is expanded here. */
export function locatedReader(lineAt: (offset: number) => number): (document: ParsedNode) => Located {
  const anchors = new Map<string, Located>();
  let aliasedBytes = 0;

  function read(node: ParsedNode | null): Located {
    if (!node) return leaf(null, 0);
    const line = lineAt(node.range[0]);
    if (isAlias(node)) return follow(node.source, line);
    if (node.anchor) anchors.delete(node.anchor);
    const located = isScalar(node)
      ? leaf(scalarValue(node), line)
      : isMap(node)
        ? readMap(node, line)
        : list(node.items.map(read), line);
    if (located.depth > MAX_DEPTH) throw new UnreadableFile(TOO_DEEP, line);
    if (node.anchor) anchors.set(node.anchor, located);
    return located;
  }

  function follow(anchor: string, line: number): Located {
    const located = anchors.get(anchor);
    if (!located) throw new UnreadableFile('an alias (*) names no complete anchor (&) above it', line);
    aliasedBytes += located.size;
    if (aliasedBytes > MAX_FILE_BYTES) {
      throw new UnreadableFile(`its aliases expand to more than ${MAX_FILE_MIB} MiB`, line);
    }
    return located;
  }

  function readMap(node: YAMLMap.Parsed, line: number): Located {
    const members = new Map<PropertyKey, Located>();
    const written = new Set<string>();
    for (const pair of node.items) {
      const key = read(pair.key);
      const member = read(pair.value);
      if (isScalar(pair.key) && pair.key.type === Scalar.PLAIN && key.value === '<<') {
        // As in kubectl, and unlike in the YAML specification, a merge overwrites the keys above it.
        for (const [name, merged] of mergedMembers(member, key.line)) members.set(name, merged);
        continue;
      }
      if (typeof key.value === 'object') throw new UnreadableFile('a key must be text', key.line || line);
      const name = String(key.value);
      members.set(name, { ...member, line: key.line, isRepeat: written.has(name) });
      written.add(name);
    }
    return branch(Object.fromEntries([...members].map(([name, { value }]) => [name, value])), members, line);
  }

  return (document) => {
    anchors.clear();
    return read(document);
  };
}

function scalarValue({ source, tag, type }: Scalar.Parsed): unknown {
  if (tag === BINARY_TAG) return Buffer.from(source, 'base64').toString();
  return (tag ? TYPED_TAG.test(tag) : type === Scalar.PLAIN) ? plainScalar(source) : source;
}

/** In the order in which to set them: of several maps, the first wins. */
function mergedMembers(merged: Located, line: number): [PropertyKey, Located][] {
  const maps = Array.isArray(merged.value) ? [...merged.members.values()].reverse() : [merged];
  if (!maps.every(({ value }) => isRecord(value))) {
    throw new UnreadableFile('a merge key (<<) takes a map or a list of maps', line);
  }
  return maps.flatMap(({ members }) => [...members]);
}

function leaf(value: unknown, line: number): Located {
  return { value, line, members: NO_MEMBERS, depth: 0, size: BYTES_PER_VALUE + String(value).length };
}

function list(items: Located[], line: number): Located {
  return branch(
    items.map(({ value }) => value),
    new Map(items.entries()),
    line,
  );
}

function branch(value: unknown, members: Located['members'], line: number): Located {
  const located = { value, line, members, depth: 1, size: BYTES_PER_VALUE };
  for (const [key, member] of members) {
    located.depth = Math.max(located.depth, member.depth + 1);
    located.size += String(key).length + member.size;
  }
  return located;
}
