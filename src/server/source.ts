import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { OutboundGuard } from '../cluster/outbound-guard.ts';
import type { KeyPair } from '../controllers/certificates/issue.ts';
import { outsidePorts, type OutsidePorts } from '../io/outside-ports.ts';
import type { Ports } from '../runtime/ports.ts';
import type { Observable } from '../controllers/framework/observable.ts';
import type { Review } from './webhook/enforcer.ts';
import type { ReviewHandler } from './webhook/exchange.ts';
import type { AdmissionMetrics } from './webhook/metrics/admission-metrics.ts';
import type { CallerCheck } from './webhook/server.ts';
import type { ServeOptions } from './options.ts';

/** The parts of the server that are the same for files and for a cluster. */
export interface ServerContext {
  readonly options: ServeOptions;
  readonly log: Logger;
  readonly registry: Registry;
  readonly metrics: AdmissionMetrics;
  trace(review: Review): void;
  selfSigned(): Promise<KeyPair>;
}

/** A source is either files or a cluster. It has loaded its policies by the time that it is returned. */
export interface PolicySource {
  /** Holds undefined for plain HTTP. */
  readonly keyPair: Observable<KeyPair | undefined>;
  route(path: string): ReviewHandler | undefined;
  readonly checkCaller?: CallerCheck | undefined;
  /** Resolves when the API server and the other replicas know of this server, which listens at `url`. */
  register?(url: string): Promise<void>;
  /** How current its policies are. The age is in milliseconds. */
  readonly contact?: { readonly contactAge: number; readonly hasSteppedOut: boolean };
  /** This is called as the drain begins, and when it has ended. */
  resign?(): Promise<void>;
  stop?(): Promise<void>;
}

/** The ports by which policies reach services and registries, within what the server's flags allow. */
export function outsidePortsOf(options: ServeOptions, getResource?: Ports['getResource']): OutsidePorts {
  const { namespace, imagePullSecrets: pullSecrets, imageCacheTtl: cacheMs } = options;
  const { httpAllow: allow, httpBlock: block, namespacedPolicyHosts = [] } = options;
  const lists = { allow, block, namespacedPolicyHosts };
  // A mistake in the lists must stop the start, and not the first call.
  void new OutboundGuard(lists);
  return outsidePorts({ ...options, registry: true }, { lists, getResource, namespace, pullSecrets, cacheMs });
}
