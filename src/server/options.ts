import type { ListenAddress } from './webhook/server.ts';
import type { TrustFlags } from '../io/image-ports.ts';

/** Durations are in milliseconds. */
export interface ServeOptions extends TrustFlags {
  readonly policies?: string[];
  readonly listen: ListenAddress;
  readonly probeListen?: ListenAddress;
  readonly workers: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsCa?: string;
  readonly tlsSecret?: string;
  readonly clientCa?: string;
  readonly clientNames?: string[];
  readonly trustedCallerNamespaces: string[];
  readonly plainHttp?: boolean;
  readonly shadow?: boolean;
  readonly exceptionNamespaces?: string[];
  readonly recordMutations?: boolean;
  readonly httpAllow?: string[];
  readonly httpBlock?: string[];
  readonly namespacedPolicyHosts?: string[];
  readonly imageCacheTtl: number;
  readonly imagePullSecrets?: string[];
  readonly logLevel: string;
  readonly metricsOmitLabels?: string[];
  readonly otlpTraces?: string;
  readonly shutdownDelay: number;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly webhookUrl?: string;
  readonly servicePort: number;
  readonly name: string;
  readonly namespace: string;
  readonly webhookTimeout: number;
  readonly webhookOwner?: string;
  readonly handover?: string;
  readonly forceFailurePolicyIgnore?: boolean;
  readonly certificateLifetime: number;
  readonly leaseSeconds: number;
  readonly omitEvents?: string[];
}
