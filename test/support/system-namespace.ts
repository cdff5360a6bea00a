import { refusal } from './fault-proxy.ts';

export const ofSystemNamespace = ({ path }) => path === '/api/v1/namespaces/ate-system';

/** Other tests need ate-system, so the proxy gives what the API server says of a namespace that is not there. */
export function hideSystemNamespace(proxy) {
  const absent = refusal(404, 'NotFound', 'namespaces "ate-system" not found');
  const body = { ...absent.body, details: { name: 'ate-system', kind: 'namespaces' } };
  return proxy.inject(ofSystemNamespace, { ...absent, body });
}
