import type { ApiClient } from './api-client.ts';

/** The part of pino that this folder uses. */
export type Log = Record<'debug' | 'info' | 'warn', (fields: object, message: string) => void>;

/** What every long-running task needs. A `Cluster` is one. To end a task sooner, pass another signal. */
export interface Session {
  readonly api: ApiClient;
  readonly log: Log;
  readonly signal: AbortSignal;
}
