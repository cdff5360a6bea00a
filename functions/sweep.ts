import { selectedControllers } from '../shared/config/controller-names.ts';
import { queuedAmong } from '../shared/config/groups/http.ts';
import { readSettings } from '../shared/config/settings.ts';
import { enqueueSweeps } from '../shared/wiring/scheduled.ts';

const settings = readSettings(process.env);
const queued = queuedAmong(selectedControllers(settings), settings);

export const handler = () => enqueueSweeps(settings, { scheduled: true }, queued);
