import { CONNECT_SUBRESOURCES, OPERATIONS } from '../../kube/admission.ts';
import type { LabelSelector } from '../../kube/selector.ts';
import type { ResourceFilter } from '../../policy/types.ts';
import { isObject, valueAt, type Json, type JsonPath } from '../../values/json.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { hasWildcard, matchWildcard } from '../../values/text/wildcard.ts';
import type { LintInput } from '../check.ts';
import { atKey } from '../findings.ts';
import { filtersOf, narrowingOfFilter } from '../outline/classic.ts';
import { isOpenEnded, selectsOperation, type SelectingMention } from '../outline/outline.ts';

const CODE = 'never-matches';

export function checkNeverMatches(input: LintInput): void {
  for (const check of [checkOperations, checkFilters, checkExclusion, checkPreconditions, checkTriggers]) check(input);
}

function checkOperations({ outline, findings }: LintInput): void {
  for (const selection of outline.selections) {
    const { path, text, names, operations } = selection;
    if (
      operations.length === 0 ||
      operations.includes('*') ||
      hasWildcard(names.subresource) ||
      outline.effect === 'delete'
    )
      continue;
    const unknown = operations.find((name) => !(OPERATIONS as readonly string[]).includes(name));
    if (unknown !== undefined) {
      const place = { path: [...path.slice(0, -2), 'operations', operations.indexOf(unknown)] };
      findings.error(
        CODE,
        place,
        `no request has the operation "${unknown}"`,
        didYouMean(unknown, OPERATIONS) ?? `use one of ${OPERATIONS.join(', ')}`,
      );
    } else if (CONNECT_SUBRESOURCES.includes(names.subresource) && !operations.includes('CONNECT')) {
      findings.error(CODE, { path }, `a request for ${text} is always a CONNECT`, 'add CONNECT to the operations');
    } else if (names.subresource === '' && !isOpenEnded(selection) && operations.every((name) => name === 'CONNECT')) {
      findings.error(
        CODE,
        { path },
        `a request for ${text} is never a CONNECT`,
        'name a subresource such as exec, or another operation',
      );
    }
  }
}

function checkFilters({ outline: { classic, path, selections }, findings }: LintInput): void {
  const filters = filtersOf(classic?.match, [...path, 'match']);
  const selectionsIn = (within: JsonPath): SelectingMention[] =>
    selections.filter((each) => within.every((step, at) => each.path[at] === step));
  for (const { filter, path: filterPath } of filters) {
    const own = selectionsIn(filterPath);
    const isClusterScoped = (each: SelectingMention): boolean =>
      !isOpenEnded(each) &&
      each.rows.length > 0 &&
      each.rows.every((row) => !row.namespaced && row.kind !== 'Namespace');
    const namespaces = filter.resources?.namespaces ?? [];
    if (own.length > 0 && own.every(isClusterScoped) && namespaces.length > 0 && !namespaces.includes('*')) {
      findings.error(
        CODE,
        atKey([...filterPath, 'resources', 'namespaces']),
        `a ${own[0]?.text} is in no namespace`,
        'remove namespaces',
      );
    }
    for (const field of ['selector', 'namespaceSelector'] as const) {
      const label = contradiction(filter.resources?.[field]);
      if (label)
        findings.error(
          CODE,
          atKey([...filterPath, 'resources', field]),
          `no value of the label "${label}" meets every requirement`,
          'list the alternatives under one In, or in separate filters under any',
        );
    }
  }
  if (classic?.match.any?.length) return;
  const kindSets = filters
    .map((each) => selectionsIn(each.path))
    .filter((set) => set.length > 0 && !set.some(isOpenEnded));
  const [first, ...others] = kindSets;
  if (
    first &&
    others.length > 0 &&
    !first.some(({ names }) => others.every((set) => set.some((each) => each.names.kind === names.kind)))
  ) {
    findings.error(
      CODE,
      atKey([...path, 'match', 'all']),
      'no resource is of all these kinds at once',
      'write any instead of all',
    );
  }
}

function contradiction(selector: LabelSelector | undefined): string | undefined {
  const exact = Object.entries(selector?.matchLabels ?? {}).filter((pair) => !pair.some(hasWildcard));
  const all = [
    ...exact.map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(selector?.matchExpressions ?? []),
  ];
  return all.find(({ key, operator, values = [] }) => {
    const same = all.filter((other) => other.key === key);
    if (operator !== 'In' && operator !== 'Exists') return false;
    if (same.some((other) => other.operator === 'DoesNotExist')) return true;
    const allows = (value: string): boolean =>
      same.every(
        (other) => other.operator === 'Exists' || (other.values ?? []).includes(value) === (other.operator === 'In'),
      );
    return operator === 'In' && !values.some(allows);
  })?.key;
}

function checkExclusion({ outline: { classic, path }, findings }: LintInput): void {
  if (!classic?.exclude || (classic.exclude.all?.length ?? 0) > 1) return;
  const excluded = filtersOf(classic.exclude, []);
  const isCovered = ({ filter }: { filter: ResourceFilter }): boolean =>
    excluded.some((other) => covers(other.filter, filter));
  const matched = filtersOf(classic.match, []);
  if (classic.match.any?.length ? matched.every(isCovered) : matched.some(isCovered)) {
    findings.error(
      CODE,
      atKey([...path, 'exclude']),
      'this excludes everything that the rule matches',
      'narrow the exclusion',
    );
  }
}

function covers(wide: ResourceFilter, narrow: ResourceFilter): boolean {
  const holdsAll = (outer: readonly string[] = [], inner: readonly string[] = []): boolean =>
    outer.length === 0 ||
    (inner.length > 0 && inner.every((name) => outer.some((pattern) => matchWildcard(pattern, name))));
  const { kinds, operations } = wide.resources ?? {};
  const narrowing = narrowingOfFilter(wide);
  if (narrowing === '' ? !kinds?.length && !operations?.length : narrowing !== narrowingOfFilter(narrow)) return false;
  return holdsAll(kinds, narrow.resources?.kinds) && holdsAll(operations, narrow.resources?.operations);
}

function checkPreconditions({ outline: { classic, path, selections }, findings }: LintInput): void {
  const given = classic?.preconditions;
  const groups = Array.isArray(given)
    ? [{ steps: [], list: given }]
    : (['all', 'any'] as const).map((key) => ({ steps: [key], list: given?.[key] ?? [] }));
  for (const { steps, list } of groups.filter((group) => group.steps[0] !== 'any' || group.list.length === 1)) {
    for (const [index, { key, operator, value }] of list.entries()) {
      const isOnOperation =
        typeof key === 'string' && /^\{\{\s*request\.operation\s*(?:\|\|\s*'\w*'\s*)?\}\}$/.test(key);
      if (!isOnOperation || !['Equals', 'In', 'AnyIn', 'AllIn'].includes(operator ?? '')) continue;
      const wanted = [value ?? null].flat();
      if (!wanted.every(isPlainWord) || wanted.includes('BACKGROUND')) continue;
      const possible = OPERATIONS.filter((name) => selections.some((each) => selectsOperation(each, name)));
      if (possible.some((name) => wanted.includes(name))) continue;
      const fix = didYouMean(String(wanted[0]), possible) ?? `the rule matches only ${possible.join(', ')}`;
      findings.error(
        CODE,
        { path: [...path, 'preconditions', ...steps, index, 'value'] },
        'no request that the rule matches has this operation',
        fix,
      );
    }
  }
}

function isPlainWord(value: Json): boolean {
  return typeof value === 'string' && /^\w+$/.test(value);
}

function checkTriggers({ document: { value }, outline, findings }: LintInput): void {
  const evaluation = valueAt(value, ['spec', 'evaluation']);
  if (outline.effect !== 'validate' || !isObject(evaluation) || (evaluation.mode ?? 'Kubernetes') !== 'Kubernetes')
    return;
  if (['admission', 'background'].every((trigger) => valueAt(evaluation, [trigger, 'enabled']) === false)) {
    findings.warn(
      CODE,
      atKey(['spec', 'evaluation']),
      'the policy applies neither at admission nor in scans',
      'enable one of them',
    );
  }
}
