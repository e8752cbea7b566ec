import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Observable } from '../controllers/framework/observable.ts';
import type { Review } from './webhook/enforcer.ts';
import type { ReviewHandler } from './webhook/exchange.ts';
import type { AdmissionMetrics } from './webhook/metrics/admission-metrics.ts';
import type { CallerCheck, KeyPair } from './webhook/server.ts';
import type { ServeOptions } from './options.ts';

/** What a server has whichever way it gets its policies. */
export interface Shared {
  readonly options: ServeOptions;
  readonly log: Logger;
  readonly registry: Registry;
  readonly metrics: AdmissionMetrics;
  trace(review: Review): void;
  selfSigned(): Promise<KeyPair>;
}

/** Files or a cluster, with its policies loaded. */
export interface Source {
  /** Holds undefined for plain HTTP. */
  readonly keyPair: Observable<KeyPair | undefined>;
  route(path: string): ReviewHandler | undefined;
  readonly checkCaller?: CallerCheck | undefined;
  /** Resolves when the API server and the other replicas know of this server, which listens at `url`. */
  register?(url: string): Promise<void>;
  /** How current its policies are. The age is in milliseconds. */
  readonly contact?: { readonly contactAge: number; readonly hasSteppedOut: boolean };
  /** Called as the drain begins, and when it has ended. */
  resign?(): Promise<void>;
  stop?(): Promise<void>;
}
