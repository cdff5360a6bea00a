export type Environment = Readonly<Record<string, string | undefined>>;

/** The distinct items of a comma-separated value. */
export function splitList(value: string): string[] {
  return [...new Set(value.split(',').map((item) => item.trim()))].filter(Boolean);
}
