import { escapeUnprintable } from '../basics/printable.ts';

const TONES = { good: 32, bad: 31, caution: 33, strong: 1, faint: 2 };
const COLUMN_GAP = 3;

export type Tone = keyof typeof TONES;
export type Span = string | { text: string; tone: Tone };
/** Text stays apart from its colour until `formatLines`, so whatever an object holds is escaped there. */
export type Line = readonly Span[];

export function toned(tone: Tone, text: string): Span {
  return { text, tone };
}

export function formatLines(lines: readonly Line[], colour: boolean): string {
  const format = (span: Span) =>
    colour && typeof span !== 'string' ? `\x1b[${TONES[span.tone]}m${textOf(span)}\x1b[0m` : textOf(span);
  return lines.map((line) => `${line.map(format).join('').trimEnd()}\n`).join('');
}

/** Aligns columns as kubectl does. */
export function columns(rows: readonly (readonly Span[])[]): Line[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [index, cell] of row.entries())
      widths[index] = Math.max(widths[index] ?? 0, textOf(cell).length);
  return rows.map((row) =>
    row.flatMap((cell, index) => [cell, ' '.repeat((widths[index] ?? 0) - textOf(cell).length + COLUMN_GAP)]),
  );
}

/** Joins the parts that are not empty, with a blank line between them. */
export function paragraphs(...parts: readonly (readonly Line[])[]): Line[] {
  return parts
    .filter((part) => part.length > 0)
    .flatMap((part, index) => (index === 0 ? part : [[], ...part]));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function textOf(span: Span): string {
  return escapeUnprintable(typeof span === 'string' ? span : span.text);
}
