import type { Result } from '../../engine/evaluation.ts';
import type { Operation } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { judge, type Judgement } from '../judge.ts';
import { resourceAfter } from '../results/products.ts';
import { rowLabel } from '../input/subject.ts';
import type { Suite } from './load.ts';

/** Something that an expectation can name: a subject, or the target of a mutate-existing rule. */
export interface TestedResource {
  readonly name: string;
  readonly label: string;
  readonly resource: Resource;
  readonly judgement: Judgement;
  readonly results: readonly Result[];
  readonly isTarget?: boolean;
}

/** Gives the last part of `namespace/name`, or of the path of a payload. */
export function lastPart(name: string): string {
  return name.slice(name.lastIndexOf('/') + 1);
}

export async function judgeCandidates({ offline, subjects }: Suite, operation?: Operation): Promise<TestedResource[]> {
  const candidates: TestedResource[] = [];
  for (const { name, subject } of subjects)
    candidates.push(...candidatesOf(name, await judge(offline, subject, operation)));
  return candidates;
}

export function mutatedForm({ offline }: Suite, { isTarget, judgement }: TestedResource, result: Result): Resource {
  return (isTarget && result.outcome.target?.after) || resourceAfter(judgement, result.policy, offline.set.policies);
}

function candidatesOf(name: string, judgement: Judgement): TestedResource[] {
  const { subject, results } = judgement;
  const label = subject.payload ? (name.includes('/') ? name : `/${name}`) : rowLabel(subject.resource);
  const targets = results.flatMap((result) => {
    const resource = result.outcome.target?.before;
    if (!resource) return [];
    return {
      name: resource.metadata?.name ?? '',
      label: rowLabel(resource),
      resource,
      judgement,
      results: [result],
      isTarget: true,
    };
  });
  return [{ name, label, resource: subject.resource, judgement, results }, ...targets];
}
