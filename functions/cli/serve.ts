import type { Settings } from '../../shared/config/settings.ts';
import type { Catalog } from '../../shared/wiring/catalog.ts';
import { runServing } from '../../shared/wiring/serve.ts';

export function serve(settings: Settings, catalog: Catalog): Promise<void> {
  return runServing(settings, catalog, process.env);
}
