import type { Agent } from 'node:http';
import type { Expiring } from '../basics/expiring.ts';

interface TlsOptions {
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
  rejectUnauthorized?: boolean;
}

/** Where a cluster is and how to be let in, as of now. */
export interface Credentials {
  server: string;
  tls: TlsOptions;
  headers: Record<string, string>;
  /** The kubeconfig context's own, if it has one. */
  namespace?: string;
  /** Set only when the cluster is behind a proxy. */
  proxy?: Agent;
}

/** Asked on every request, and discarded when the API server answers 401. */
export type CredentialSource = Expiring<Credentials>;
