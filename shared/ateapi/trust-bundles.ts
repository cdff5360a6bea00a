/** Signs the certificates of Substrate's Services, ateapi's among them. */
export const SERVICE_DNS_SIGNER = 'servicedns.podcert.ate.dev/identity';

/** Marks the trust bundles that pods mount. */
export const LIVE_BUNDLE_LABELS = { 'podcert.ate.dev/canarying': 'live' };
