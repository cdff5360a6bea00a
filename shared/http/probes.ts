import { Hono } from 'hono';
import type { Clock } from '../basics/expiring.ts';
import type { Health } from '../runtime/health.ts';
import type { PrometheusMetrics } from '../telemetry/prometheus.ts';

/** A restart mends no outage, so liveness waits this long before it concludes that the fault is ours. */
export const STUCK_MS = 10 * 60_000;

/** Both probes list every part, with its last progress and what is wrong with it. */
export function probesApp(health: () => Health[], now: Clock = Date.now): Hono {
  // A part's last progress cannot tell this: it may have been idle for hours, or have begun with a new term.
  let failingSince = new Map<string, number>();
  const probe = (passes: (part: Health) => boolean) => () => {
    const parts = health();
    failingSince = new Map(
      parts.filter(({ ok }) => !ok).map(({ name }) => [name, failingSince.get(name) ?? now()]),
    );
    const ok = parts.every(passes);
    const listed = parts.map(({ lastProgress, ...part }) => ({
      ...part,
      lastProgress: lastProgress && new Date(lastProgress).toISOString(),
    }));
    return Response.json({ ok, parts: listed }, { status: ok ? 200 : 503 });
  };
  const isAlive = ({ name, lastProgress = 0 }: Health) =>
    now() - Math.max(failingSince.get(name) ?? now(), lastProgress) < STUCK_MS;
  return new Hono().get('/healthz', probe(isAlive)).get(
    '/readyz',
    probe((part) => part.ok),
  );
}

export function metricsApp(metrics: PrometheusMetrics): Hono {
  return new Hono().get('/metrics', async (c) =>
    c.text(await metrics.scrape(), 200, { 'content-type': metrics.contentType }),
  );
}
