import { expect } from 'vitest';
import { startFaultProxy } from './fault-proxy.ts';
import { owned } from './owned.ts';
import { eventually } from './wait.ts';

export async function proxyFor(kubeconfig) {
  return owned(await startFaultProxy(kubeconfig));
}

/** The status of `/healthz` or `/readyz`, and the parts that it lists. */
export async function probe(running, path) {
  const response = await fetch(running.url('probes', path));
  return { status: response.status, ...(await response.json()) };
}

export const logged = (running, msg) => running.lines().filter((line) => line.msg === msg);

export const untilLogged = (running, msg) =>
  eventually(() => expect(logged(running, msg).length, running.output()).toBeGreaterThan(0));
