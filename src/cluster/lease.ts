export const LEASES = { group: 'coordination.k8s.io', version: 'v1', resource: 'leases' };

export const DEFAULT_LEASE_SECONDS = 15;

export type LeaseSpec = {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
};

export interface LeaseOptions {
  readonly namespace: string;
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
  /** How long after its last renewal a holder is taken for dead. */
  readonly leaseSeconds?: number | undefined;
}

/** A Lease's times must have six decimals. */
export function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}
