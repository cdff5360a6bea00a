const KEPT_LINES = 5000;
const TAIL_LINES = 15;

/** The latest output of each part of the stack, by its name. */
export class Logs {
  readonly #lines = new Map<string, string[]>();

  constructor(private readonly onLine?: (source: string, line: string) => void) {}

  add(source: string, line: string): void {
    const lines = this.#lines.get(source) ?? [];
    this.#lines.set(source, lines);
    if (lines.push(line) > KEPT_LINES) lines.shift();
    this.onLine?.(source, line);
  }

  of(source: string): string[] {
    return [...(this.#lines.get(source) ?? [])];
  }

  /** The last lines of the given sources, or of all, for a failure report. */
  tail(sources = [...this.#lines.keys()]): string {
    return sources
      .map((source) => [`--- ${source}`, ...this.of(source).slice(-TAIL_LINES)].join('\n'))
      .join('\n');
  }
}
