import type { Resource } from '../kube/resource.ts';
import type { Outcome } from './outcome.ts';
import type { Request } from './request.ts';
import type { CompileSettings } from './source-location.ts';

/** One policy's part of a request, as data that can be sent to another thread. */
export interface PolicyJob {
  /** The policy, and the bindings and exceptions that concern it. */
  readonly documents: readonly Resource[];
  readonly settings: CompileSettings;
  readonly request: Omit<Request, 'only' | 'values' | 'watchSteps'>;
  /** The names of the rules to run. */
  readonly rules: readonly string[];
  readonly now: number;
}

export interface JobResult {
  /** `rule` is an index into the policy's rules. */
  readonly results: readonly {
    rule: number;
    outcome: Outcome;
    actions: { deny: boolean; warn: boolean };
    milliseconds: number;
  }[];
  /** This is undefined if the policy changed nothing. */
  readonly patched: Resource | undefined;
}

/** What a host that serves many requests on one thread gives the engine, so that no request holds up the others. */
export interface Scheduler {
  /** Resolves once the host's other work has had a turn. */
  pause(): Promise<unknown>;
  /** The milliseconds of CPU that the host has used. Unlike the clock, it stands still while the process is not run. */
  cpuTime(): number;
  /** Runs a costly policy on another thread. Its lookups go to `ports`. Without this, the policy runs here to its limit. */
  runElsewhere?(job: PolicyJob, ports: object): Promise<JobResult>;
}
