import type { WebhookState } from '../../controllers/handover/kyverno.ts';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import type { EntrySpec } from '../../rules/global-context-entry.ts';
import type { Phase } from '../../runtime/request.ts';
import type { PolicyJob, JobResult } from '../../runtime/scheduler.ts';
import type { EncodedPatch } from '../webhook/review.ts';

/** A port's name, with the objects that it lies within: `['images', 'data']`. */
export type PortPath = readonly string[];

/** A whole review, still as the bytes that were sent, with the policies that concern it. */
export interface ReviewJob extends Pick<PolicyJob, 'documents' | 'settings' | 'now'> {
  readonly body: Uint8Array;
  readonly phases: readonly Phase[];
  /** For each policy among the documents, in their order, the names of the rules to run. */
  readonly rules: readonly (readonly string[])[];
  readonly recordMutations: boolean;
  readonly holdsSecretData: boolean;
}

/** `policy` is an index into the job's policies. */
export type ReviewResults = readonly (JobResult['results'][number] & { policy: number })[];

export interface Verdict {
  readonly results: ReviewResults;
  readonly patch: EncodedPatch | undefined;
  /** Whether some Audit rules are still running. */
  readonly hasLate: boolean;
}

export type Task =
  | { type: 'policy'; job: PolicyJob }
  | { type: 'outline'; body: Uint8Array }
  | { type: 'review'; job: ReviewJob }
  | { type: 'mutate-once'; body: Uint8Array; response: AdmissionResponse; kyverno: WebhookState }
  /** The JSON text lists the policy, and then those that are installed. */
  | { type: 'lint'; documents: Uint8Array }
  /** The JSON text lists the policy, and then its exceptions. */
  | { type: 'native'; documents: Uint8Array }
  /** `data` is the JSON text of a GlobalContextEntry's data. */
  | { type: 'projection'; spec: EntrySpec; name: string; data: Uint8Array };

/** What each type of task ends with. A review sends its verdict first, and ends with the results that came late. */
export interface TaskResults {
  policy: JobResult;
  outline: { outline: AdmissionRequest } | { malformed: string };
  review: ReviewResults;
  'mutate-once': AdmissionResponse;
  lint: string[];
  projection: { json: Uint8Array } | { fault: string };
  /** `resources` is JSON text. */
  native: { resources: string } | { refusal: string };
}

export type ToThread =
  | { type: 'task'; id: number; task: Task; ports: PortPath[]; isPartial: boolean; kinds: readonly ApiResource[] }
  | ({ type: 'answer'; call: number } & Answer);

/** A port's answer. A large one is JSON text. */
export type Answer = { value?: unknown; json?: Uint8Array; error?: { name: string; message: string } };

export type FromThread =
  | { type: 'call'; id: number; call: number; port: PortPath; args: unknown[] }
  | { type: 'verdict'; id: number; verdict: Verdict }
  | { type: 'done'; id: number; result?: TaskResults[Task['type']]; error?: string };
