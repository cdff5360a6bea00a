import type { Clock } from '../basics/expiring.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus, KubeError } from '../kube/errors.ts';
import { EVENT } from '../kube/kinds.ts';
import { describeKey } from '../kube/object.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { eventFor, type Notice } from './notice.ts';

/** Keyed by client, so that all the controllers of a process give one warning between them. */
const toldOfRbac = new WeakSet<KubeClient>();

/** Events are best effort: a failure to write one never changes an outcome. */
export function createEventWriter(
  controller: string,
  { kube, log, metrics, now }: Telemetry & { kube: KubeClient; now: Clock },
): (notices: readonly Notice[], signal: AbortSignal) => Promise<void> {
  function explain(error: unknown, { type, regarding, reason, note }: Notice): void {
    // 409 is the same Event, written before.
    if (hasStatus(error, 409)) return;
    if (type === 'Warning') {
      log.warn('a warning', {
        controller,
        kind: regarding.kind,
        key: describeKey(regarding.metadata),
        reason,
        note,
      });
    }
    if (!(error instanceof KubeError && error.deniedByRbac)) {
      log.warn('could not write an Event', { controller, err: error });
    } else if (!toldOfRbac.has(kube)) {
      toldOfRbac.add(kube);
      log.warn(
        'RBAC forbids Events, so problems show only in this log; grant create on events.events.k8s.io',
      );
    }
  }

  return async (notices, signal) => {
    // A reconcile that read again after a conflict may have given a notice twice.
    const events = new Map(
      notices.map((notice) => {
        const event = eventFor(notice, `${controller}-controller`, now());
        return [event.metadata.name, { event, notice }];
      }),
    );
    await Promise.all(
      [...events.values()].map(({ event, notice }) => {
        if (notice.type === 'Warning')
          metrics.record('warnings_total', { controller, reason: notice.reason });
        return kube
          .until(signal)
          .create(EVENT, event)
          .catch((error: unknown) => explain(error, notice));
      }),
    );
  };
}
