import type { Message } from './message.ts';
import { type Dispatch, MESSAGE_MS, type Outcome } from './outcome.ts';

/** Runs messages and all that follows from them, once each and with no queue, for a command that then exits. */
export async function runToEnd(
  first: Message | Message[],
  dispatch: Dispatch,
  concurrency: number,
): Promise<{ message: Message; outcome: Outcome }[]> {
  const ran: { message: Message; outcome: Outcome }[] = [];
  for (let round = [first].flat(); round.length > 0; ) {
    const waiting = round.values();
    const next: Message[] = [];
    const lane = async () => {
      for (const message of waiting) {
        const { outcome, followUps } = await dispatch(message, Date.now() + MESSAGE_MS);
        ran.push({ message, outcome });
        for (const followUp of followUps) next.push(followUp);
      }
    };
    await Promise.all(Array.from({ length: Math.min(concurrency, round.length) }, lane));
    round = next;
  }
  return ran;
}
