import type { Result } from '../../engine/evaluation.ts';
import type { Ports } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { deepEqual, isObject, own, type Json, type JsonPath } from '../../values/json.ts';
import { search } from '../lookups/global-context.ts';
import { formatDifference, type Difference } from '../results/differences.ts';
import type { TestFile } from '../input/file-schemas.ts';
import type { Judgement } from '../judge.ts';
import { rowLabel } from '../input/subject.ts';
import { excluded, type TestRow, type TestVerdict } from './row.ts';

type Check = NonNullable<TestFile['checks']>[number];

const RULE_TYPES = {
  mutate: 'Mutation',
  mutateExisting: 'Mutation',
  verifyImages: 'ImageVerify',
  validate: 'Validation',
  generate: 'Generation',
  cleanup: 'Deletion',
};

/** One row for each result that the check's `match` selects. */
export function runCheck(check: Check, judgements: readonly Judgement[], ports: Ports): Omit<TestRow, 'path'>[] {
  const holds = (tree: Json | undefined, value: Json): boolean =>
    tree === undefined || mismatches(tree, value, ports).length === 0;
  const verdictOn = (data: Json): TestVerdict => {
    const faults =
      check.assert === undefined
        ? []
        : mismatches(check.assert, data, ports).map((each) => formatDifference(each, 'want', 'got'));
    if (check.error !== undefined && holds(check.error, data)) faults.push('the result matches the tree under error');
    if (check.assert === undefined && check.error === undefined) return excluded('the check asserts nothing');
    return {
      passed: faults.length === 0,
      reason: faults.length === 0 ? 'Ok' : 'Assertion failed',
      message: faults.join('\n'),
    };
  };
  try {
    const rows = judgements
      .filter(({ subject }) => holds(check.match?.resource, subject.payload?.value ?? subject.resource))
      .flatMap(({ subject, results }) =>
        results
          .filter(
            (result) =>
              holds(check.match?.policy, result.policy.document.value) && holds(check.match?.rule, dataOf(result)),
          )
          .map((result) => ({
            policy: result.policy.name,
            rule: result.rule.name,
            resource: subject.payload ? (subject.origin?.file ?? '') : rowLabel(subject.resource),
            ...verdictOn(dataOf(result)),
          })),
      );
    return rows.length > 0
      ? rows
      : [{ policy: '', rule: '', resource: '', ...excluded('the check matches no result') }];
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
    return [{ policy: '', rule: '', resource: '', passed: false, reason: 'Assertion error', message: error.message }];
  }
}

function dataOf({ rule, outcome }: Result): Json {
  const { status, message, name = rule.name, exceptions = [], properties = {} } = outcome;
  return { name, ruleType: RULE_TYPES[rule.phase], message, status, exceptions: [...exceptions], properties };
}

/** An assertion tree: a key in parentheses is JMESPath, and one after `~.` applies its tree to each element. */
function mismatches(tree: Json, value: Json | undefined, ports: Ports, path: JsonPath = []): Difference[] {
  const query = (text: string): Json | undefined =>
    text.startsWith('(') && text.endsWith(')') ? search(text.slice(1, -1), value ?? null, ports) : undefined;
  if (Array.isArray(tree) && Array.isArray(value) && tree.length === value.length) {
    return tree.flatMap((item, at) => mismatches(item, value[at], ports, [...path, at]));
  }
  if (!isObject(tree)) {
    const wanted = (typeof tree === 'string' ? query(tree) : undefined) ?? tree;
    return deepEqual(wanted, value ?? null) ? [] : [{ path, left: wanted, right: value }];
  }
  return Object.entries(tree).flatMap(([key, branch]) => {
    const name = key.replace(/^~\w*\./, '');
    const member = name.startsWith('(') ? query(name) : isObject(value) ? own(value, name) : undefined;
    if (name === key) return mismatches(branch, member, ports, [...path, key]);
    if (typeof member !== 'object' || member === null) return [{ path: [...path, key], left: branch, right: member }];
    return Object.values(member).flatMap((item, at) => mismatches(branch, item, ports, [...path, name, at]));
  });
}
