export interface FieldProblem {
  path: readonly PropertyKey[];
  message: string;
}

export function describeProblem({ path, message }: FieldProblem): string {
  return path.length === 0 ? message : `${formatPath(path)}: ${message}`;
}

export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((step, index) =>
      typeof step === 'number' ? `[${step}]` : `${index === 0 ? '' : '.'}${String(step)}`,
    )
    .join('');
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses is an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
