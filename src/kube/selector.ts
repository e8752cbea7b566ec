import { EvaluationError } from '../values/errors.ts';
import { meter } from '../values/meter.ts';
import { compileWildcard, hasWildcard } from '../values/text/wildcard.ts';

export type Labels = Readonly<Record<string, string>>;

export type LabelRequirement = { key: string; operator: string; values?: string[] };

export type LabelSelector = { matchLabels?: Record<string, string>; matchExpressions?: LabelRequirement[] };

export type LabelMatcher = (labels: Labels | undefined) => boolean;

const NO_LABELS: Labels = {};

/** Kyverno's classic kinds allow wildcards in `matchLabels`. No valid label holds one, so one matcher serves all. */
export function compileSelector(selector: LabelSelector | undefined): LabelMatcher {
  const tests = [
    ...Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => compileEntry(key, String(value))),
    ...(selector?.matchExpressions ?? []).map(compileRequirement),
  ];
  return (labels) => tests.every((holds) => holds(labels ?? NO_LABELS));
}

export function isEmptySelector(selector: LabelSelector | undefined): boolean {
  return Object.keys(selector?.matchLabels ?? {}).length === 0 && !selector?.matchExpressions?.length;
}

/** The matcher holds when some label or annotation matches both the key and the value. */
export function compileEntry(key: string, value: string): (labels: Labels) => boolean {
  const matchesValue = compileWildcard(value);
  if (!hasWildcard(key)) return (labels) => Object.hasOwn(labels, key) && matchesValue(String(labels[key]));
  const matchesKey = compileWildcard(key);
  return (labels) => {
    const names = Object.keys(labels);
    meter(names.length * 2);
    return names.some((name) => matchesKey(name) && matchesValue(String(labels[name])));
  };
}

function compileRequirement({ key, operator, values = [] }: LabelRequirement): (labels: Labels) => boolean {
  const isListed = (labels: Labels): boolean => Object.hasOwn(labels, key) && values.includes(String(labels[key]));
  switch (operator) {
    case 'In':
      return isListed;
    case 'NotIn':
      return (labels) => !isListed(labels);
    case 'Exists':
      return (labels) => Object.hasOwn(labels, key);
    case 'DoesNotExist':
      return (labels) => !Object.hasOwn(labels, key);
    default:
      throw new EvaluationError(`"${operator}" is not a valid label selector operator`);
  }
}

const TERM = /^(!?)\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([^)]*)\))?$/;

/** Reads a selector as a URL or kubectl spells it, such as `tier=web,env in (test, prod)`. */
export function parseSelector(text: string | null): LabelRequirement[] {
  return (text?.match(/(?:[^,(]|\([^()]*\)?)+/g) ?? []).map((term) => {
    const [, absent, key, equality, value = '', membership, values = ''] = TERM.exec(term.trim()) ?? [];
    if (!key) throw new EvaluationError(`"${term}" is not a valid selector`);
    if (equality) return { key, operator: equality === '!=' ? 'NotIn' : 'In', values: [value] };
    if (!membership) return { key, operator: absent ? 'DoesNotExist' : 'Exists' };
    return {
      key,
      operator: membership === 'in' ? 'In' : 'NotIn',
      values: values.split(',').map((each) => each.trim()),
    };
  });
}
