import { digest } from '../basics/digest.ts';
import type { KubeObject, Manifest } from '../kube/object.ts';

/** Something to tell an object's owner. */
export interface Notice {
  type: 'Normal' | 'Warning';
  regarding: KubeObject;
  related?: KubeObject;
  reason: string;
  /** What happened, and what to do about it. */
  note: string;
  action?: string;
  /** Tells apart occurrences that share a reason and a note, where each deserves its own Event. */
  occurrence?: string;
}

const NOTE_BYTES = 1024;

/** The name is a hash of the subject's UID, the reason and the note, so a repeat is refused and none pile up. */
export function eventFor(notice: Notice, reporter: string, now: number): Manifest {
  const { regarding, related, reason, note } = notice;
  const stem = regarding.metadata.name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 200)
    .replace(/^-|-$/g, '');
  return {
    apiVersion: 'events.k8s.io/v1',
    kind: 'Event',
    metadata: {
      name: `${stem || 'object'}.${digest([regarding.metadata.uid, reason, note, notice.occurrence])}`,
      namespace: regarding.metadata.namespace ?? 'default',
    },
    // The API server wants exactly six fractional digits.
    eventTime: new Date(now).toISOString().replace('Z', '000Z'),
    type: notice.type,
    reason,
    note: truncate(note, NOTE_BYTES),
    action: notice.action ?? 'Reconcile',
    reportingController: reporter,
    reportingInstance: 'atecontroller',
    regarding: referenceTo(regarding),
    related: related && referenceTo(related),
  };
}

function referenceTo({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject) {
  return { apiVersion, kind, namespace, name, uid };
}

function truncate(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  // Unlike a slice of the bytes, this never cuts a character in two.
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3));
  return `${text.slice(0, read)}...`;
}
