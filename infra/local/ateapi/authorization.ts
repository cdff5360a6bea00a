import type { Caller } from './authentication.ts';
import { Refusal } from './refusal.ts';

export const CONTROLLER_IDENTITY = 'spiffe://cluster.local/ns/ate-system/sa/ate-controller';

/** Read on every call, so a change takes effect at once. Members are SPIFFE IDs or tokens' subjects. */
export interface Access {
  /** Holds for a certificate only. Defaults to `CONTROLLER_IDENTITY`. */
  controller?: string;
  owners?: string[];
}

export function authorize(access: Access, { name, hasCertificate }: Caller, rpc: string): void {
  if (hasCertificate && name === (access.controller ?? CONTROLLER_IDENTITY)) return;
  if (access.owners?.includes(name)) return;
  throw new Refusal('PERMISSION_DENIED', `${name} may not call ${rpc}`);
}
