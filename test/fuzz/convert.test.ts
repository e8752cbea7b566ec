import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseApiPath } from '../../src/convert/rule/api-path.ts';
import { classic, convert, engineOf } from '../convert/harness.ts';
import { fuzzOptions } from './options.ts';

const of = fc.constantFrom;
const TEXTS = ['a', 'ab', 'b.c', '', '0', '5', '12', '1.5', '500m', '1Gi', '2h', '30s', 'true', "it's"];
const TERMS = [
  ...TEXTS,
  '*',
  '?*',
  'a*',
  '*c',
  '*.*',
  'a?',
  '!a',
  '!*b',
  '!5',
  '>5',
  '>=1Gi',
  '<1h',
  '<=500m',
  '>0',
  '1-10',
  '1!-10',
  '1m-2h',
  '>a',
];
const leafPattern = fc.oneof(
  { weight: 5, arbitrary: of(...TERMS) },
  { weight: 2, arbitrary: fc.tuple(of(...TERMS), of(' | ', ' & '), of(...TERMS)).map((parts) => parts.join('')) },
  of(true, false, 0, 5, 1.5, null),
);
const [text, integer, flag] = [of(...TEXTS), of(0, 1, 5, 12), fc.boolean()];
const any = fc.oneof(text, integer, flag, of(1.5), of([], {}, ['a', 5], [{}]));

// A layout says where maps, lists and scalars lie, as a schema does. Patterns and resources are made from the same one.
const CUSTOM = {
  spec: {
    a: any,
    b: any,
    tags: [any],
    inner: { a: any, b: any, deep: { a: any } },
    items: [{ a: any, b: any, parts: [{ a: any }] }],
  },
};
const container = {
  name: text,
  image: text,
  tty: flag,
  args: [text],
  ports: [{ containerPort: integer, hostPort: integer }],
  resources: { limits: { memory: of('1Gi', '500m', '0', 5) } },
};
const POD = {
  spec: {
    hostPID: flag,
    priority: integer,
    nodeSelector: { a: text, ab: text, b: text },
    securityContext: { runAsUser: integer },
    initContainers: [container],
  },
};
const REQUIRED = ['spec', 'name', 'containerPort'];

function resourceOf(layout) {
  if (layout instanceof fc.Arbitrary) return layout;
  if (Array.isArray(layout)) return fc.array(resourceOf(layout[0]), { maxLength: 3 });
  const fields = Object.entries(layout).map(([key, part]) => [key, resourceOf(part)]);
  return fc.record(Object.fromEntries(fields), {
    requiredKeys: Object.keys(layout).filter((key) => REQUIRED.includes(key)),
    noNullPrototype: true,
  });
}

function patternOf(layout) {
  if (layout instanceof fc.Arbitrary) return leafPattern;
  if (Array.isArray(layout)) return patternOf(layout[0]).map((item) => [item]);
  const entries = Object.entries(layout).map(([key, part]) => {
    const anchors = [
      '',
      '',
      '=',
      '=',
      '=',
      'condition',
      '<',
      'X',
      ...(Array.isArray(part) && !(part[0] instanceof fc.Arbitrary) ? ['^'] : []),
    ];
    const names = 'ab' in layout ? of(key, 'a*') : of(key);
    return fc
      .tuple(of(...anchors), names, patternOf(part))
      .map(([anchor, name, value]) => [anchor ? `${anchor.replace('condition', '')}(${name})` : name, value]);
  });
  return fc.array(fc.oneof(...entries), { minLength: 1, maxLength: 3 }).map(Object.fromEntries);
}

function expectSame(validate, type, bodies, to) {
  const policy = classic({ validate }, {}, [`${type.apiVersion}/${type.kind}`]);
  const [before, after] = [engineOf([policy]), engineOf(convert(policy, { to, check: false, resources: [type] }))];
  const verdicts = [];
  for (const body of bodies) {
    const resource = { ...type, metadata: { name: 'x', namespace: 'y' }, ...body };
    verdicts.push(before.verdict(resource));
    expect(after.verdict(resource), JSON.stringify(resource)).toBe(verdicts.at(-1));
  }
  return verdicts;
}

const KINDS = [
  [{ apiVersion: 'example.com/v1', kind: 'Widget' }, CUSTOM],
  [{ apiVersion: 'v1', kind: 'Pod' }, POD],
];
const target = of('cel', 'native');

test.each(KINDS)('a pattern and its CEL agree on %o', (type, layout) => {
  const pattern = patternOf(layout.spec).map((spec) => ({ spec }));
  const validate = fc.oneof(
    pattern.map((each) => ({ pattern: each })),
    pattern.map((each) => ({ pattern: each })),
    fc.tuple(pattern, pattern).map((anyPattern) => ({ anyPattern })),
  );
  const seen = new Set();
  fc.assert(
    fc.property(
      validate,
      fc.array(resourceOf(layout), { minLength: 12, maxLength: 12 }),
      target,
      (rule, bodies, to) => {
        for (const verdict of expectSame(rule, type, bodies, to)) seen.add(verdict);
      },
    ),
    fuzzOptions,
  );
  expect([...seen].sort()).toEqual(['fail', 'ok']);
});

test('a condition and its CEL agree', () => {
  const spec = 'request.object.spec';
  const key = of(
    `${spec}.nodeSelector.a || ''`,
    `${spec}.nodeSelector.b || 'a'`,
    `${spec}.priority || \`5\``,
    `${spec}.hostPID || \`false\``,
    `${spec}.initContainers[].image`,
    `${spec}.initContainers[?tty].name || \`[]\``,
    `${spec}.initContainers[].ports[].hostPort`,
    `${spec}.initContainers[].args[] || ''`,
    `${spec}.initContainers[].args[] || \`[]\` | length(@)`,
    `${spec}.nodeSelector.keys(@)[]`,
  );
  const operator = of(
    'Equals',
    'NotEquals',
    'AnyIn',
    'AllIn',
    'AnyNotIn',
    'AllNotIn',
    'GreaterThan',
    'LessThanOrEquals',
  );
  const scalar = fc.oneof(of(...TEXTS, 'a*', '?*', '1-10'), integer, flag);
  const condition = fc.record(
    { key: key.map((each) => `{{ ${each} }}`), operator, value: fc.oneof(scalar, fc.array(scalar, { maxLength: 3 })) },
    { noNullPrototype: true },
  );
  fc.assert(
    fc.property(condition, fc.array(resourceOf(POD), { minLength: 12, maxLength: 12 }), (each, bodies) => {
      expectSame({ deny: { conditions: { all: [each] } } }, KINDS[1][0], bodies, 'cel');
    }),
    fuzzOptions,
  );
});

test('any text is an API path or is not', () => {
  const piece = of('/', 'api', 'apis', 'v1', 'namespaces', 'pods', '?', 'labelSelector=', 'a=b', ',', '%', '&', '!=');
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      expect(parseApiPath(pieces.join(''))?.resource).not.toBe('');
    }),
    fuzzOptions,
  );
});
