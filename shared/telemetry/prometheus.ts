import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Clock } from '../basics/expiring.ts';
import { createCountdown } from './countdown.ts';
import {
  type MetricDefinition,
  type Metrics,
  PRODUCT,
  type Recorder,
  recordWith,
  SECONDS_BUCKETS,
} from './metrics.ts';
import { createPoolRegister, POOL_ATTRIBUTES, POOL_METRICS, type PoolRegister } from './pools.ts';

export interface PrometheusMetrics extends Metrics {
  contentType: string;
  scrape(): Promise<string>;
}

export function prometheusMetrics(now: Clock = Date.now): PrometheusMetrics {
  const registry = new Registry();
  const pools = createPoolRegister();
  collectDefaultMetrics({ register: registry });
  addPoolGauges(pools, registry);
  return {
    record: recordWith((name, definition) => recorder(name, definition, registry, now)),
    pools,
    contentType: registry.contentType,
    scrape: () => registry.metrics(),
  };
}

function recorder(
  name: string,
  { type, help, labels: labelNames }: MetricDefinition,
  registry: Registry,
  now: Clock,
): Recorder {
  const options = { name: `${PRODUCT}_${name}`, help, labelNames, registers: [registry] };
  if (type === 'counter') {
    const counter = new Counter(options);
    return (labels, value) => counter.inc(labels, value);
  }
  if (type === 'countdown') {
    const countdown = createCountdown(now);
    new Gauge({
      ...options,
      collect() {
        countdown.read((labels, value) => this.set(labels, value));
      },
    });
    return countdown.set;
  }
  const histogram = new Histogram({ ...options, buckets: SECONDS_BUCKETS });
  return (labels, value) => histogram.observe(labels, value);
}

/** Under the names that a collector's Prometheus exporter would give them, so one query serves both. */
function addPoolGauges(pools: PoolRegister, registry: Registry): void {
  const translated = (name: string) => name.replaceAll('.', '_');
  for (const { name, count, help } of POOL_METRICS) {
    new Gauge({
      name: translated(name),
      help,
      labelNames: [POOL_ATTRIBUTES.namespace, POOL_ATTRIBUTES.name].map(translated),
      registers: [registry],
      collect() {
        this.reset();
        for (const pool of pools.all()) this.labels(pool.namespace ?? '', pool.name).set(pool[count]);
      },
    });
  }
}
