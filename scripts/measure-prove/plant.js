// Plants one small change in a policy. Some of the changes show only on a request that holds one magic value.
import { partsOf } from './random.js';

const OPPOSITES = {
  Equals: 'NotEquals',
  NotEquals: 'Equals',
  AnyIn: 'AllIn',
  AllIn: 'AnyIn',
  AnyNotIn: 'AllNotIn',
  AllNotIn: 'AnyNotIn',
  GreaterThan: 'GreaterThanOrEquals',
  GreaterThanOrEquals: 'GreaterThan',
  LessThan: 'LessThanOrEquals',
  LessThanOrEquals: 'LessThan',
};
const CEL_EDITS = [
  [/==/g, () => '!='],
  [/!=/g, () => '=='],
  [/&&/g, () => '||'],
  [/\|\|/g, () => '&&'],
  [/\.all\(/g, () => '.exists('],
  [/\.exists\(/g, () => '.all('],
  [/ [<>]=? /g, (old) => (old.includes('=') ? old.replace('=', '') : `${old.trimEnd()}= `)],
  [/\b(?:true|false)\b/g, (old) => String(old === 'false')],
  [/(?<![\w'"\\.{-])\d+(?![\w'"])/g, (old) => String(Number(old) + 1)],
  [/startsWith/g, () => 'contains'],
  [/!(?=has)/g, () => ''],
];
const UNCHECKED =
  /^(?:message\w*|\w*[fF]ailureAction\w*|validationActions|background|evaluation|auditAnnotations|failurePolicy)$/;

function replaceOne(text, pattern, change, random) {
  const match = random.pick([...text.matchAll(pattern)]);
  return match && text.slice(0, match.index) + change(match[0]) + text.slice(match.index + match[0].length);
}

/** Each gives the new value for a part of the policy, or undefined where it does not apply. */
const CHANGES = {
  'magic alternative': ({ value, inPattern }, magic) =>
    inPattern && typeof value === 'string' && !value.includes('{{') ? `${value} | ${magic}` : undefined,
  'magic exclusion': ({ value, inPattern }, magic) =>
    inPattern && typeof value === 'string' && !value.includes('{{') ? `${value} & !${magic}` : undefined,
  'magic member': ({ key, value }, magic) =>
    ['value', 'namespaces', 'names', 'values'].includes(key) && Array.isArray(value) && typeof value[0] === 'string'
      ? [...value, magic]
      : undefined,
  'magic member in CEL': ({ key, value }, magic, random) =>
    key === 'expression' ? replaceOne(value, /(?<![\w\])?])\[\s*(?=['"])/g, () => `['${magic}', `, random) : undefined,
  'magic name': ({ key, value, path }, magic) =>
    key === 'expression' && !path.includes('variables') ? `(${value}) || request.name == '${magic}'` : undefined,
  'magic label': ({ key, value, path }, magic) =>
    path.at(-2) === 'rules' && key >= 0 && !value.preconditions
      ? {
          ...value,
          preconditions: {
            all: [{ key: "{{ request.object.metadata.labels.planted || '' }}", operator: 'NotEquals', value: magic }],
          },
        }
      : undefined,
  text: ({ key, value, path, inPattern }) =>
    typeof value === 'string' && !value.includes('{{') && (inPattern || key === 'value' || path.at(-2) === 'value')
      ? `${value}x`
      : undefined,
  'text in CEL': ({ key, value }, _, random) =>
    key === 'expression' ? replaceOne(value, /'[\w./*-]+'/g, (old) => `${old.slice(0, -1)}x'`, random) : undefined,
  wildcard: ({ value, inPattern }) =>
    inPattern && typeof value === 'string' && value.includes('*')
      ? value.replace(/\?\*|\*/, (old) => (old === '*' ? '?*' : '*'))
      : undefined,
  number: ({ value, inPattern, key }, _, random) => {
    if (typeof value === 'number') return value + 1;
    return typeof value === 'string' && (inPattern || key === 'value')
      ? replaceOne(value, /\d+/g, (old) => String(Number(old) + 1), random)
      : undefined;
  },
  boolean: ({ value }) => (typeof value === 'boolean' ? !value : { true: 'false', false: 'true' }[value]),
  operator: ({ key, value }) => (key === 'operator' ? OPPOSITES[value] : undefined),
  'operator in CEL': ({ key, value }, _, random) => {
    const edit = key === 'expression' && random.pick(CEL_EDITS.filter(([pattern]) => value.search(pattern) >= 0));
    return edit ? replaceOne(value, ...edit, random) : undefined;
  },
  'dropped item': ({ value }, _, random) =>
    Array.isArray(value) && value.length > 1 ? value.toSpliced(Math.floor(random.next() * value.length), 1) : undefined,
  anchor: ({ value, inPattern }, _, random) => {
    const key = inPattern && value?.constructor === Object && random.pick(Object.keys(value));
    if (!key) return undefined;
    const bare = key.replace(/^.?\((.*)\)$/, '$1');
    const changed = random.pick([bare, `=(${bare})`, `(${bare})`].filter((each) => each !== key));
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name === key ? changed : name, member]));
  },
};

/** Gives the changed copy, what was changed, and the magic value. */
export function plant(policy, random) {
  const changed = structuredClone(policy);
  const magic = `zq${Math.floor(random.next() * 1e6)}`;
  const parts = [...partsOf(changed.spec)]
    .filter(({ path }) => !path.some((step) => UNCHECKED.test(step)))
    .map((part) => ({ ...part, inPattern: part.path.some((step) => step === 'pattern' || step === 'anyPattern') }));
  const options = Object.entries(CHANGES)
    .map(([sort, change]) => ({
      sort,
      edits: parts
        .map((part) => ({ part, value: change(part, magic, random) }))
        .filter(({ value }) => value !== undefined),
    }))
    .filter(({ edits }) => edits.length > 0);
  if (options.length === 0) return undefined;
  const { sort, edits } = random.pick(options);
  const { part, value } = random.pick(edits);
  part.holder[part.key] = value;
  return { changed, sort, magic, where: `${part.path.join('.')} = ${JSON.stringify(value).slice(0, 200)}` };
}
