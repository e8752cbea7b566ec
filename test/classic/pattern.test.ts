import { describe, expect, test } from 'vitest';
import { compileMatcher } from '../../src/rules/classic/pattern/matcher.ts';
import { outcomes, pod, policy, run, statuses, yaml } from './harness.ts';

function verdict(pattern, value) {
  const miss = compileMatcher(yaml(pattern))(yaml(value));
  return !miss ? 'pass' : miss.unmet ? 'skip' : miss.place;
}

describe('patterns', () => {
  test.each([
    ['{a: "x*"}', '{a: xyz}', 'pass'],
    ['{a: "!x*"}', '{a: xyz}', '/a/'],
    ['{a: "!x"}', '{}', '/a/'],
    ['{a: "x | w & !z"}', '{a: w}', 'pass'],
    ['{a: "?*"}', '{a: ""}', '/a/'],
    ['{m: {a: "*"}}', '{m: {}}', '/m/'],
    ['{a: "false"}', '{a: false}', 'pass'],
    ['{a: false}', '{a: "false"}', '/a/'],
    ['{a: 3}', '{a: "3"}', 'pass'],
    ['{a: null}', '{}', 'pass'],
    ['{a: ">0"}', '{}', '/a/'],
    ['{a: "<=1Gi"}', '{a: 1024Mi}', 'pass'],
    ['{a: "<1h"}', '{a: 3601s}', '/a/'],
    ['{a: "1-10"}', '{a: 10}', 'pass'],
    ['{a: "1!-10"}', '{a: 10}', '/a/'],
    ['{a: ["x*"]}', '{a: [x1, y]}', '/a/'],
    ['{a: [{b: 1}]}', '{a: [{b: 1}, {b: 2}]}', '/a/1/b/'],
    ['{=(a): 1}', '{}', 'pass'],
    ['{=(a): 1}', '{a: 2}', '/a/'],
    ['{X(a): "null"}', '{a: null}', '/a/'],
    ['{(a): 1, b: 1}', '{a: 2, b: 2}', 'skip'],
    ['{(a): 1, b: 1}', '{a: 1, b: 2}', '/b/'],
    ['{(a): 1, =(b): 1}', '{a: 2, b: 2}', 'skip'],
    ['{l: [{(a): 1, b: 1}]}', '{l: [{a: 2}, {a: 1, b: 1}]}', 'pass'],
    ['{l: [{(a): 1, b: 1}]}', '{l: [{a: 2}]}', 'skip'],
    ['{=(k): [{(a): 1}], =(l): [{b: 1}]}', '{k: [{a: 2}], l: [{b: 2}]}', '/l/0/b/'],
    ['{^(l): [{a: 1}]}', '{l: [{a: 2}, {a: 1}]}', 'pass'],
    ['{^(l): [{a: 1}]}', '{l: [{a: 2}]}', '/l/'],
    ['{a: 1, l: [{<(b): 1}]}', '{a: 2, l: [{b: 2}]}', 'skip'],
    ['{a: 1, l: [{<(b): 1}]}', '{a: 2, l: [{b: 2}, {b: 1}]}', '/a/'],
    ['{"team/*": a}', '{team/x: a, team/y: b}', '/team/y/'],
    ['{"X(team/*)": "null"}', '{other: a}', 'pass'],
    ['{X(constructor): "null", =(__proto__): x}', '{}', 'pass'],
  ])('%s on %s gives %s', (pattern, value, wanted) => {
    expect(verdict(pattern, value)).toBe(wanted);
  });

  test('a failure has the message of Kyverno, and the field beside what was wanted', () => {
    const validate = {
      message: 'No nginx in {{ request.namespace }}',
      pattern: yaml('spec: {containers: [{image: "!nginx*"}]}'),
    };
    expect(outcomes(run(policy({ validate }), pod()))).toMatchObject([
      {
        message: 'validation error: No nginx in shop. rule check failed at path /spec/containers/0/image/',
        violations: [{ path: ['spec', 'containers', 0, 'image'], found: 'nginx:1.27', wanted: '!nginx*' }],
      },
    ]);
  });

  test('anyPattern names every alternative that failed', () => {
    const anyPattern = yaml('[{spec: {hostPID: true}}, {spec: {hostIPC: true}}]');
    expect(statuses(run(policy({ validate: { anyPattern } }), pod({ hostIPC: true })))).toEqual(['pass']);
    expect(outcomes(run(policy({ validate: { anyPattern } }), pod()))[0].message).toBe(
      'validation error: rule check[0] failed at path /spec/hostPID/ rule check[1] failed at path /spec/hostIPC/',
    );
  });

  test('keys and values may be variables, and values may be references', () => {
    const pattern = yaml('metadata: {name: "w*", labels: {"{{ request.namespace }}": "$(./../../name)"}}');
    expect(statuses(run(policy({ validate: { pattern } }), pod({}, { labels: { shop: 'wide' } })))).toEqual(['pass']);
    expect(statuses(run(policy({ validate: { pattern } }), pod({}, { labels: { shop: 'x' } })))).toEqual(['fail']);
  });
});

describe('foreach', () => {
  const containers = [
    { name: 'a', ports: [{ containerPort: 80 }] },
    { name: 'b', ports: [{ containerPort: 22 }] },
    { name: 'c' },
  ];
  const loop = (rest) => policy({ validate: { foreach: [{ list: 'request.object.spec.containers', ...rest }] } });

  test('a nested loop gives the path within the resource', () => {
    const nested = loop({ foreach: [{ list: 'element.ports', pattern: { containerPort: '!22' } }] });
    expect(outcomes(run(nested, pod({ containers })))).toMatchObject([
      { status: 'fail', violations: [{ path: ['spec', 'containers', 1, 'ports', 0, 'containerPort'] }] },
    ]);
  });

  test('a list that is absent gives no result', () => {
    expect(statuses(run(loop({ list: 'request.object.spec.volumes', deny: {} }), pod()))).toEqual([]);
  });

  test('an error in an item that is not the last is still an error', () => {
    const deny = { conditions: [{ key: '{{ element.ports }}', operator: 'Equals', value: 'x' }] };
    expect(statuses(run(loop({ deny }), pod({ containers: containers.toReversed() })))).toEqual(['error']);
  });
});
