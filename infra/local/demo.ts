import { messageOf } from '../../shared/basics/describe.ts';
import { PRODUCT, runLocally, step } from './command.ts';
import { Logs } from './logs.ts';
import { tour } from './tour.ts';

const logs = new Logs();

await runLocally('npm start', logs, async ({ admin, access }, stack) => {
  for (const [title, work] of Object.entries(tour(admin, stack, access.profile))) {
    await step(title, work).catch((error) => {
      throw new Error(`${messageOf(error)}\n\n${logs.tail([...PRODUCT, 'kubelet'])}`);
    });
  }
  console.log('\nEvery step passed. `npm run dev` leaves this stack up for kubectl.');
});
