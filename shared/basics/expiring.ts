export type Clock = () => number;

export interface Expiring<T, Means = void> {
  /** `means` is what a load, if one is needed, is made with. */
  get(means: Means): Promise<T>;
  /** Makes the next `get` load again. */
  discard(): void;
}

/**
 * Keeps one value until the time that `load` gives for it. Expiry is read from the clock on each use,
 * because timers do not run in a frozen function. Concurrent callers share a load; a failure is not kept.
 */
export function expiring<T, Means = void>(
  load: (means: Means) => Promise<{ value: T; expiresAt: number }>,
  now: Clock,
): Expiring<T, Means> {
  let kept: { value: T; expiresAt: number } | undefined;
  let loading: Promise<T> | undefined;
  return {
    get(means) {
      if (kept && now() < kept.expiresAt) return Promise.resolve(kept.value);
      loading ??= load(means)
        .then((loaded) => {
          kept = loaded;
          return loaded.value;
        })
        .finally(() => {
          loading = undefined;
        });
      return loading;
    },
    discard() {
      kept = undefined;
    },
  };
}
