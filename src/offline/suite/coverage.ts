import type { Evaluation } from '../../engine/evaluation.ts';
import type { DocumentOrigin } from '../../policy/document.ts';
import type { Policy } from '../../runtime/rule.ts';
import { isObject, valueAt, type Json, type JsonPath } from '../../values/json.ts';

/** A rule or a condition, and how often it went each way. */
export interface Point {
  readonly sort: 'rule' | 'condition';
  readonly policy: string;
  readonly rule: string;
  readonly origin: DocumentOrigin;
  readonly path: JsonPath;
  /** How often the rule passed or applied, or the condition was true. */
  held: number;
  /** How often the rule failed, or the condition was false. For a rule that cannot fail, how often it did not apply. */
  broke: number;
}

const CEL_CONDITION_LISTS = new Set([
  'validations',
  'expressions',
  'matchConditions',
  'celPreconditions',
  'conditions',
]);

/** Counts outcomes from traces, across suites. A policy is identified by where it is written. */
export class Coverage {
  readonly #points = new Map<string, Point>();

  get points(): Point[] {
    return [...this.#points.values()];
  }

  /** Lists the rules and conditions, so that those that never run are counted too. */
  addPolicy(policy: Policy): void {
    const { origin, value } = policy.document;
    if (!origin) return;
    for (const rule of policy.rules.filter(({ autogen }) => !autogen)) {
      const add = (sort: Point['sort'], path: JsonPath): void => {
        const key = keyOf(policy, sort, path);
        const point = { sort, policy: policy.name, rule: rule.name, origin, path, held: 0, broke: 0 };
        if (!this.#points.has(key)) this.#points.set(key, point);
      };
      add('rule', rule.path);
      for (const path of conditionsIn(valueAt(value, rule.path), rule.path)) add('condition', path);
    }
  }

  count({ traces, results }: Evaluation): void {
    const tally = (key: string, held: boolean): void => {
      const point = this.#points.get(key);
      if (point) point[held ? 'held' : 'broke']++;
    };
    for (const { policy, rule, events } of traces) {
      for (const { path, held, step } of events) {
        const clause = path.at(-1) === 'expression' ? path.slice(0, -1) : path;
        if (step !== 'variable') tally(keyOf(policy, 'condition', clause), held);
      }
      const statuses = results.filter((result) => result.rule === rule).map(({ outcome }) => outcome.status);
      const canFail = rule.phase === 'validate' || rule.phase === 'verifyImages';
      // A workload that only the autogen variant matches is no evidence that the written rule can leave a Pod alone.
      const isUntouched = !results.some(
        (result) =>
          result.policy === policy && result.rule.path.join() === rule.path.join() && result.outcome.status === 'pass',
      );
      if (statuses.includes('pass')) tally(keyOf(policy, 'rule', rule.path), true);
      else if (statuses.includes('fail') || (!canFail && !rule.autogen && isUntouched))
        tally(keyOf(policy, 'rule', rule.path), false);
    }
  }
}

function keyOf({ document: { origin } }: Policy, sort: Point['sort'], path: JsonPath): string {
  return JSON.stringify([origin?.file, origin?.index, origin?.prefix, sort, path]);
}

function conditionsIn(value: Json | undefined, path: JsonPath): JsonPath[] {
  if (Array.isArray(value)) return value.flatMap((item, at) => conditionsIn(item, [...path, at]));
  if (!isObject(value)) return [];
  const isCel = 'expression' in value && CEL_CONDITION_LISTS.has(String(path.at(-2)));
  const isClassic = 'operator' in value && path.some((step) => step === 'preconditions' || step === 'conditions');
  if (isCel || isClassic) return [path];
  return Object.entries(value)
    .filter(([key]) => !['pattern', 'anyPattern', 'patchStrategicMerge', 'data'].includes(key))
    .flatMap(([key, member]) => conditionsIn(member, [...path, key]));
}
