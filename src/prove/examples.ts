// Finds the requests for a test suite: enough of them that every rule and every condition goes both ways.
import type { Resource } from '../kube/resource.ts';
import { Coverage, type Point } from '../offline/suite/coverage.ts';
import type { Document } from '../policy/document.ts';
import { deepEqual } from '../values/json.ts';
import { overlay } from '../values/json/overlay.ts';
import { findExample, type SearchGoal } from './find.ts';
import { resultGoal } from './goals.ts';
import { any } from './logic/formula.ts';
import type { Place } from './logic/types.ts';
import { isError } from './logic/value.ts';
import { Policies } from './policies.ts';
import { type ProveOptions, type Question, questionAbout } from './prove.ts';
import { type Example, judgeExample } from './requests/example.ts';
import { type Witness, witnessOf } from './witness.ts';
import { type WrittenRule, writtenRules } from './written-rules.ts';

export interface Examples {
  readonly examples: readonly Witness[];
  /** The rules and conditions that no example takes both ways. `construct` says which way is missing, and why. */
  readonly gaps: readonly Place[];
}

/** The documents need origins, since coverage knows a policy by where it is written. */
export function findExamples(documents: readonly Document[], options: ProveOptions = {}): Examples {
  const policies = new Policies(documents, true);
  const question = questionAbout([policies], options);
  const coverage = new Coverage();
  const examples: Example[] = [];
  const gaps = policies.others.map((place) => ({ ...place, construct: `no examples are made for ${place.construct}` }));
  for (const policy of policies.set.policies) coverage.addPolicy(policy);
  for (const rule of writtenRules(policies)) {
    const { document, path } = rule.place;
    const points = coverage.points.filter(
      (point) => point.origin === document?.origin && path.every((step, at) => point.path[at] === step),
    );
    for (const [point, held] of points.flatMap((each) => [[each, true] as const, [each, false] as const])) {
      if (point[held ? 'held' : 'broke'] > 0) continue;
      const wanted =
        point.sort === 'rule'
          ? resultGoal(rule, question, held ? 'pass' : 'fail')
          : conditionGoal(rule, point, held, question);
      const query: SearchGoal = { ...wanted, confirm: (found) => found.every(fitsInSuite) && wanted.confirm(found) };
      const { examples: [found] = [], obstacle } = findExample(query, question);
      const way = point.sort === 'rule' ? (held ? 'passes' : 'fails') : `is ${held}`;
      if (!found) {
        const construct = obstacle
          ? `no example was found in which the ${point.sort} ${way}, because of ${obstacle.construct}`
          : `the ${point.sort} never ${way}`.replace('never is', 'is never');
        gaps.push({ document, path: point.path, construct });
        continue;
      }
      const renamed = withName(
        found,
        nameFor(rule, point.sort === 'rule' ? way : `condition-${points.indexOf(point)}-${held}`, examples),
      );
      const example = query.confirm([renamed]) ? renamed : found;
      examples.push(example);
      coverage.count(
        judgeExample(policies.set, example, question.catalog) ?? { results: [], traces: [], patched: undefined },
      );
    }
  }
  return { examples: examples.map((example) => witnessOf(example, [])), gaps };
}

function conditionGoal(rule: WrittenRule, { path }: Point, held: boolean, { catalog, typesFor }: Question): SearchGoal {
  const isAtPoint = (steps: Point['path']): boolean => path.every((step, at) => steps[at] === step);
  return {
    types: typesFor(rule.targets),
    goal: (request) => ({
      formula: any(
        rule.policies.outcomes(request, rule.includes, { path, held }).map(({ outcome }) => isError(outcome, 'probe')),
      ),
    }),
    confirm: (found) =>
      found.every((example) =>
        rule
          .judge(example, catalog)
          ?.traces.some(({ events }) =>
            events.some((event) => event.step !== 'variable' && event.held === held && isAtPoint(event.path)),
          ),
      ),
  };
}

/** A suite gives an old object as values laid over the new one, and it has no place for other answers to lookups. */
function fitsInSuite({ admission: { object, oldObject, dryRun, kind, namespace }, answers }: Example): boolean {
  return (
    !dryRun &&
    !(kind.kind === 'Namespace' && namespace) &&
    answers.length === 0 &&
    (!object || !oldObject || deepEqual(overlay(object, oldObject), oldObject))
  );
}

function nameFor({ name, policy }: WrittenRule, suffix: string, earlier: readonly Example[]): string {
  const stem =
    (name || policy.name)
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 30)
      .replace(/^[^a-z]+|-$/g, '') || 'rule';
  const wanted = `${stem}-${suffix}`;
  return earlier.some(({ admission }) => admission.name === wanted) ? `${wanted}-${earlier.length + 1}` : wanted;
}

function withName(example: Example, name: string): Example {
  const rename = (resource: Resource | null | undefined): Resource | null | undefined =>
    resource?.metadata ? { ...resource, metadata: { ...resource.metadata, name } } : resource;
  const { admission } = example;
  return {
    ...example,
    admission: { ...admission, name, object: rename(admission.object), oldObject: rename(admission.oldObject) },
  };
}
