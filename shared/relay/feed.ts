import type { Kind } from '../kube/object.ts';
import type { Watch } from '../runtime/controller.ts';
import { type Message, sweepMessage, type Wake, wakeMessage } from '../runtime/message.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { createTracker } from './tracker.ts';
import type { Observer } from './watcher.ts';

interface FeedOptions {
  controller: string;
  send(message: Message): void;
  doubt(kind: Kind): void;
  telemetry: Telemetry;
}

interface Feed {
  /** An observer for one stream of the watch. */
  add(watch: Watch): Observer;
  /** Asks for a sweep too, as the stream may have ended without telling of its last deletions. */
  remove(observer: Observer): void;
}

/**
 * Turns what one controller's streams see into its messages. A stream's first list wakes nothing. One sweep
 * follows the last of those lists, so each change is either before the sweep or seen by a watch. A list that fails
 * is not waited for, and is followed by a sweep of its own once it succeeds.
 */
export function createFeed({ controller, send, doubt, telemetry }: FeedOptions): Feed {
  const starting = new Set<Observer>();
  /** Those of them that have not failed. */
  const awaited = new Set<Observer>();
  /** Failures alone call for no sweep: in an outage it would only back off, ahead of the one that counts. */
  let isSweepOwed = false;

  function emit(messages: Message[], cause: string, kind?: string): void {
    const trace = telemetry.tracer.origin(cause, { controller, kind });
    const at = Date.now();
    for (const message of messages) send({ ...message, at, trace });
  }

  function stopWaitingFor(observer: Observer): void {
    awaited.delete(observer);
    if (awaited.size > 0 || !isSweepOwed) return;
    isSweepOwed = false;
    emit([sweepMessage(controller, { catchUp: true })], 'relay start');
  }

  function catchUpWith(observer: Observer): void {
    starting.delete(observer);
    isSweepOwed = true;
    stopWaitingFor(observer);
  }

  function add(watch: Watch): Observer {
    const tracker = createTracker(watch, telemetry.log.with({ controller }));
    const wake = (wakes: Wake[]) => {
      if (wakes.length === 0 || starting.has(observer)) return;
      const messages = wakes.map((each) => wakeMessage(controller, each));
      emit(messages, 'relay change', watch.kind.kind);
    };
    const observer: Observer = {
      saw: (object) => wake(tracker.saw(object)),
      deleted: (object) => wake(tracker.deleted(object)),
      listed(ids) {
        wake(tracker.keepOnly(ids));
        if (starting.has(observer)) catchUpWith(observer);
      },
      failed: () => stopWaitingFor(observer),
      refused: () => doubt(watch.kind),
    };
    starting.add(observer);
    awaited.add(observer);
    return observer;
  }

  return { add, remove: catchUpWith };
}
