// The questions about one set of policies: which rules never fail, never pass, repeat another, or have a loophole?
import type { Document } from '../policy/document.ts';
import { valueAt } from '../values/json.ts';
import { findExample, obstacleOf, type SearchResult, type SearchGoal } from './find.ts';
import { failingGoal, resultGoal } from './goals.ts';
import type { Place } from './logic/types.ts';
import { containerLoopholes, fieldLoopholes } from './loopholes.ts';
import { Policies } from './policies.ts';
import { type ProveOptions, type Proof, type Question, questionAbout } from './prove.ts';
import type { Example } from './requests/example.ts';
import { describeFailures, type Witness, witnessOf } from './witness.ts';
import { labelOf, type WrittenRule, writtenRules } from './written-rules.ts';

export interface AuditFinding {
  readonly sort: 'never-fails' | 'never-passes' | 'covered' | 'loophole';
  readonly policy: string;
  readonly rule: string;
  readonly message: string;
  readonly place: Place;
  /** A loophole comes with the request that gets through, and a similar one that the rule fails. */
  readonly witness?: Witness;
  readonly counterpart?: Witness;
}

/** `proved` means that there is no finding, and `refuted` that there is at least one. */
export interface Audit extends Omit<Proof, 'obstacle'> {
  readonly findings: readonly AuditFinding[];
  /** These say what stood in the way of each question that stayed open. */
  readonly obstacles: readonly Place[];
  readonly rules: number;
}

export function audit(documents: readonly Document[], options: ProveOptions = {}): Audit {
  const policies = new Policies(documents);
  const question = questionAbout([policies], options);
  const obstacles = [...policies.others, ...question.obstacles];
  const rules = writtenRules(policies);
  const findings: AuditFinding[] = [];
  for (const rule of rules) {
    const find = (query: SearchGoal): SearchResult => {
      const found = findExample(query, question);
      if (found.obstacle)
        obstacles.push(
          found.obstacle.document ? found.obstacle : { ...rule.place, construct: found.obstacle.construct },
        );
      return found;
    };
    const report = (sort: AuditFinding['sort'], message: string, detail?: Partial<AuditFinding>): number =>
      findings.push({ sort, policy: rule.policy.name, rule: rule.name, message, place: rule.place, ...detail });
    const isNone = ({ examples, obstacle }: SearchResult): boolean => !examples && !obstacle;

    const failing = find(failingGoal(rule, question));
    if (isNone(failing)) report('never-fails', 'it can never fail');
    else if (!deniesWhenItApplies(rule) && isNone(find(resultGoal(rule, question))))
      report('never-passes', 'it can never pass');
    const [example] = failing.examples ?? [];
    if (!example) continue;
    const covers = (wide: WrittenRule, narrow: WrittenRule): boolean =>
      isNone(find(failingGoal(narrow, question, wide)));
    // If two rules are equal, only the later one is reported.
    const cover = rules.find(
      (other, at) =>
        other !== rule &&
        other.judge(example, question.catalog)?.failures.length &&
        covers(other, rule) &&
        (at < rules.indexOf(rule) || !covers(rule, other)),
    );
    if (cover) report('covered', `whatever it fails, ${labelOf(cover.policy.name, cover.name)} fails too`);
    try {
      for (const { message, pair } of loopholesOf(rule, question, find)) {
        const [counterpart, witness] = pair.map((each) =>
          witnessOf(each, describeFailures(rule.judge(each, question.catalog)?.failures ?? [])),
        );
        report('loophole', message, { witness, counterpart });
      }
    } catch (error) {
      obstacles.push({ ...rule.place, construct: obstacleOf(error).construct });
    }
  }
  const distinct = new Map(
    obstacles.map((place) => [
      `${documents.indexOf(place.document as Document)} ${place.path.join()} ${place.construct}`,
      place,
    ]),
  );
  const verdict = findings.length > 0 ? 'refuted' : obstacles.length > 0 ? 'undecided' : 'proved';
  return {
    verdict,
    findings,
    witnesses: findings.flatMap(({ witness }) => witness ?? []),
    obstacles: [...distinct.values()],
    rules: rules.length,
  };
}

/** A rule may leave the whole decision to its preconditions. It then never passes, and is meant not to. */
function deniesWhenItApplies({ place: { document, path } }: WrittenRule): boolean {
  const field = (...steps: (string | number)[]): unknown => valueAt(document?.value, [...path, ...steps]);
  const isGuarded = Boolean(field('preconditions') ?? field('celPreconditions') ?? field('matchConditions'));
  const expression = field('validations', 0, 'expression') ?? field('validate', 'cel', 'expressions', 0, 'expression');
  return (
    isGuarded &&
    (String(expression).trim() === 'false' ||
      Boolean(field('validate', 'deny') && !field('validate', 'deny', 'conditions')))
  );
}

function* loopholesOf(
  rule: WrittenRule,
  question: Question,
  find: (query: SearchGoal) => SearchResult,
): Generator<{ message: string; pair: readonly Example[] }> {
  const { catalog, typesFor } = question;
  const [type] = typesFor(rule.targets).filter(({ operation }) => operation === 'CREATE');
  if (!type) return;
  const isPod = type.row.kind === 'Pod' && type.row.group === '' && !type.row.subresource;
  const reported = new Set<string>();
  for (const { message, field, query } of [
    ...(isPod ? containerLoopholes(rule, type, catalog) : []),
    ...fieldLoopholes(rule, type, question),
  ]) {
    // An ephemeral container cannot be created with its Pod, and the other lists show the same loophole.
    const pair =
      reported.has(field) || message.startsWith('spec.ephemeralContainers') ? undefined : find(query).examples;
    if (!pair) continue;
    reported.add(field);
    yield { message, pair };
  }
}
