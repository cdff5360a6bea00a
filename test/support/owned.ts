import { onTestFinished } from 'vitest';

/** Stops the part when the test ends, and gives it back. */
export function owned(part) {
  onTestFinished(() => part.stop());
  return part;
}
