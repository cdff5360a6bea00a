import { type HrTime, type Meter, ValueType } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import type { Resource } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  DataPointType,
  MeterProvider,
  type MetricData,
  MetricReader,
  type ResourceMetrics,
} from '@opentelemetry/sdk-metrics';
import type { Clock } from '../../basics/expiring.ts';
import { createCountdown } from '../countdown.ts';
import {
  type MetricDefinition,
  type Metrics,
  PRODUCT,
  type Recorder,
  recordWith,
  SECONDS_BUCKETS,
} from '../metrics.ts';
import { POOL_ATTRIBUTES, POOL_METRICS, type PoolRegister, type PoolWorkers } from '../pools.ts';

interface MeterOptions {
  resource: Resource;
  pools: PoolRegister;
  delta: boolean;
  now: Clock;
}

interface OtlpMeter extends Metrics {
  take(): Promise<ResourceMetrics | undefined>;
}

class OnDemandReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

export function createMeter({ resource, pools, delta, now }: MeterOptions): OtlpMeter {
  const started = millisToHrTime(now());
  const temporality = delta ? AggregationTemporality.DELTA : AggregationTemporality.CUMULATIVE;
  const reader = new OnDemandReader({ aggregationTemporalitySelector: () => temporality });
  const meter = new MeterProvider({ resource, readers: [reader] }).getMeter(PRODUCT);
  return {
    record: recordWith((name, definition) => recorder(`${PRODUCT}_${name}`, definition, meter, now)),
    async take() {
      const { resourceMetrics } = await reader.collect();
      const metrics = [
        ...resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics),
        ...poolMetrics(pools.all(), started, millisToHrTime(now())),
      ];
      return metrics.length > 0
        ? { resource, scopeMetrics: [{ scope: { name: PRODUCT }, metrics }] }
        : undefined;
    },
  };
}

function recorder(
  name: string,
  { type, help: description }: MetricDefinition,
  meter: Meter,
  now: Clock,
): Recorder {
  if (type === 'counter') {
    const counter = meter.createCounter(name, { description, valueType: ValueType.INT });
    return (labels, value) => counter.add(value, labels);
  }
  if (type === 'countdown') {
    const countdown = createCountdown(now);
    meter
      .createObservableGauge(name, { description, unit: 's' })
      .addCallback((result) => countdown.read((labels, value) => result.observe(value, labels)));
    return countdown.set;
  }
  const advice = { explicitBucketBoundaries: SECONDS_BUCKETS };
  const histogram = meter.createHistogram(name, { description, unit: 's', advice });
  return (labels, value) => histogram.record(value, labels);
}

/** What an observable up-down counter gives. The SDK's own would repeat a deleted pool's last point for ever. */
function poolMetrics(pools: PoolWorkers[], startTime: HrTime, endTime: HrTime): MetricData[] {
  if (pools.length === 0) return [];
  return POOL_METRICS.map(({ name, count, help }) => ({
    descriptor: { name, description: help, unit: '{worker}', valueType: ValueType.INT },
    aggregationTemporality: AggregationTemporality.CUMULATIVE,
    dataPointType: DataPointType.SUM,
    isMonotonic: false,
    dataPoints: pools.map((pool) => ({
      startTime,
      endTime,
      attributes: { [POOL_ATTRIBUTES.namespace]: pool.namespace, [POOL_ATTRIBUTES.name]: pool.name },
      value: pool[count],
    })),
  }));
}
