import { describeKey } from '../../kube/object.ts';
import { columns, type Line, paragraphs, type Tone, toned } from '../../terminal/lines.ts';
import type { PoolStatus } from './pool.ts';
import type { ControllerStatus, Status } from './status.ts';

const TONES: Partial<Record<PoolStatus['state'], Tone>> = { Ready: 'good', Stalled: 'bad' };

export function describeStatus({ pools, controllers, notes, errors }: Status): Line[] {
  const rows = pools.map((pool) => [
    pool.namespace ?? '',
    pool.name,
    ...[pool.desired, pool.ready, pool.registered].map((count) => `${count ?? '-'}`),
    pool.policy ?? toned('bad', '<none>'),
    stateOf(pool),
  ]);
  const heading = ['NAMESPACE', 'NAME', 'DESIRED', 'READY', 'REGISTERED', 'POLICY', 'STATUS'];
  return paragraphs(
    rows.length > 0 ? columns([heading, ...rows]) : errors.length > 0 ? [] : [['No pools.']],
    pools.flatMap((pool) => {
      const when = pool.reportedAt ? ` (reported at ${pool.reportedAt})` : '';
      return pool.note ? [[toned('strong', describeKey(pool)), `: ${pool.note}${when}`]] : [];
    }),
    describeControllers(controllers),
    pools.length > 0 ? notes.map((note) => [toned('faint', note)]) : [],
  );
}

function stateOf({ state, reason }: PoolStatus) {
  return toned(TONES[state] ?? 'caution', reason ? `${state}: ${reason}` : state);
}

function describeControllers(controllers: readonly ControllerStatus[]): Line[] {
  if (!controllers.some(({ queue }) => queue)) {
    return controllers.flatMap(({ name, idle }) =>
      idle ? [[toned('caution', `${name} is idle`), `: ${idle}`]] : [],
    );
  }
  const rows = controllers.map(({ name, idle, queue }) => [
    name,
    `${queue?.waiting ?? '-'}`,
    `${queue?.inFlight ?? '-'}`,
    queue?.dead ? toned('bad', `${queue.dead}`) : `${queue?.dead ?? '-'}`,
    idle ? toned('caution', `idle: ${idle}`) : 'served',
  ]);
  return columns([['CONTROLLER', 'WAITING', 'IN-FLIGHT', 'DEAD', 'API'], ...rows]);
}
