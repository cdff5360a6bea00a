import type { Clock } from '../basics/expiring.ts';
import type { Labels, Recorder } from './metrics.ts';

/** Keeps when each series ends rather than the seconds left, so an idle process still reads true. */
export function createCountdown(now: Clock): { set: Recorder; read(observe: Recorder): void } {
  const series = new Map<string, { labels: Labels; endsAt: number }>();
  return {
    set(labels, seconds) {
      series.set(JSON.stringify(labels), { labels, endsAt: now() + seconds * 1000 });
    },
    read(observe) {
      for (const { labels, endsAt } of series.values()) observe(labels, (endsAt - now()) / 1000);
    },
  };
}
