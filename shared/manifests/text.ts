import { createReadStream } from 'node:fs';
import { messageOf } from '../basics/describe.ts';
import { isRecord } from '../basics/digest.ts';
import { readAtMost } from '../basics/read-at-most.ts';
import { MAX_FILE_BYTES, MAX_FILE_MIB } from './limits.ts';
import { UnreadableFile } from './problems.ts';

export const STANDARD_INPUT = '-';

const READ_ERRORS: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a directory; name the files in it',
  EACCES: 'permission denied',
};

/** The text of a file, with LF line ends and no byte order marks. */
export async function readText(filename: string, stdin: AsyncIterable<Buffer>): Promise<string> {
  const bytes = await readBytes(filename === STANDARD_INPUT ? stdin : createReadStream(filename));
  // Files joined with `cat` have a mark at the start of each part.
  return decode(bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/^\ufeff+/gm, '');
}

async function readBytes(source: AsyncIterable<Buffer>): Promise<Buffer> {
  const bytes = await readAtMost(MAX_FILE_BYTES, source).catch((error: unknown) => {
    throw new UnreadableFile((isRecord(error) && READ_ERRORS[String(error.code)]) || messageOf(error));
  });
  if (!bytes) throw new UnreadableFile(`is larger than ${MAX_FILE_MIB} MiB; split it`);
  return bytes;
}

function decode(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [valid = ''] = new TextDecoder(encoding).decode(bytes).split('\ufffd', 1);
    throw new UnreadableFile('is not UTF-8 or UTF-16 text; save it as UTF-8', valid.split('\n').length);
  }
}

/** Without a mark, UTF-16 shows by the zero byte of its first character, which in a manifest is ASCII. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}
