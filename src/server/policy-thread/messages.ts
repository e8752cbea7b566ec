import type { ApiResource } from '../../kube/discovery.ts';
import type { PolicyJob, JobResult } from '../../runtime/scheduler.ts';

/** A port's name, with the objects that it lies within: `['images', 'data']`. */
export type PortPath = readonly string[];

export type ToThread =
  | { type: 'job'; id: number; job: PolicyJob; ports: PortPath[]; isPartial: boolean; kinds: readonly ApiResource[] }
  | { type: 'answer'; call: number; value?: unknown; error?: { name: string; message: string } };

export type FromThread =
  | { type: 'call'; id: number; call: number; port: PortPath; args: unknown[] }
  | { type: 'done'; id: number; result?: JobResult; error?: string };
