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
  /** How many values the policy may add to the object. */
  readonly room?: number | undefined;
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
  /** The policy added more than the job's `room`, and so nothing else is sent back. */
  readonly hasOutgrown?: boolean;
}

/** What a job and its scheduler tell each other. */
export interface Claim {
  /** This is the same object for all the jobs of one request. */
  readonly request: object;
  /** The scheduler sets this once other jobs have held this one up. */
  hasWaited: boolean;
}

/** The host has no room for the request now. That is no verdict, and its sender should try again. */
export class Overloaded extends Error {}

/** Mutations have made the object too large for the thread that serves all requests. The host judges it elsewhere. */
export class Outgrown extends Error {}

/** What a host that serves many requests on one thread gives the engine, so that no request holds up the others. */
export interface Scheduler {
  /** Resolves once the host's other work has had a turn. */
  pause(): Promise<unknown>;
  /** The milliseconds of CPU that the host has used. Unlike the clock, it stands still while the process is not run. */
  cpuTime(): number;
  /** Runs a costly policy on another thread. Its lookups go to `ports`. Without this, the policy runs here to its limit. */
  runElsewhere?(job: PolicyJob, ports: object, claim: Claim): Promise<JobResult>;
}
