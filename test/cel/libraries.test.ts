import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { Activation, authorizerLibrary, authorizerValue, formatType, resourceCheckValue } from '../../src/cel/index.ts';
import { environment, evaluate, sources } from './evaluate.ts';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const parts = (reference) =>
  `[image('${reference}')].map(i, [i.registry(), i.repository(), i.tag(), i.identifier()])[0]`;
const object = { whole: 3, fraction: 0.5, large: 9007199254740993n, nothing: null, mixed: [1, [2, [3]]] };

describe.each(
  Object.entries({
    'JSON values': [
      ['[type(object.whole) == int, type(object.fraction) == double, type(object.large) == int]', [true, true, true]],
      ['object.whole / 2', 1],
      ['object.large + 1', 9007199254740994n],
      ['object.large - 2', 9007199254740991],
      ['type(object.fraction + object.fraction) == double', true],
      ['has(object.nothing) && !has(object.nothing.field)', true],
      ['object.?missing.a.b.orValue(1)', 1],
      ['object.?nothing.orValue(1)', null],
      ['object.whole.orValue(1)', 3],
      ['[?object.?missing, ?object.?whole]', [3]],
      ['Object{spec: Object.spec{replicas: 2, ?paused: object.?missing}}', { spec: { replicas: 2 } }],
      ["[dyn(b'hi'), dyn(duration('90s')), dyn(timestamp(1)), dyn(2u)]", ['aGk=', '90s', '1970-01-01T00:00:01Z', 2]],
    ],
    extensions: [
      [
        '[[3, 1, 2].sort(), [1, 1, 2].distinct(), [1, 2].sortBy(x, -x), [1, 2, 3].slice(1, 2), lists.range(2)]',
        [[1, 2, 3], [1, 2], [2, 1], [2], [0, 1]],
      ],
      ['object.mixed.flatten()', [1, 2, [3]]],
      ['sets.contains([1, 2], [2]) && !sets.equivalent([1, 2], [2])', true],
      ["regex.replace('ab ab', '(a)(b)', r'\\2\\1$1', 1)", 'ba$1 ab'],
      ["regex.extractAll('a1 b c3', '[a-z]([0-9]*)')", ['1', '3']],
      ["regex.extract('ab', 'a(x*)').hasValue()", false],
      ["'%s %.1f'.format([{'a': ['b']}, 1234.25])", '{"a":["b"]} 1,234.2'],
      ["'\\uffff' < '😀'", true],
    ],
    Kubernetes: [
      ["quantity('1Gi').add(quantity('1Gi')) == quantity('2048Mi')", true],
      ["[quantity('1.5k').isInteger(), quantity('1000m').isInteger()]", [true, false]],
      ["url('https://u@[::1]:80/a b?k=1&k=2').getQuery()", { k: ['1', '2'] }],
      ["[isURL('https://a\\\\b'), isURL('example.com'), isURL('/path')]", [false, false, true]],
      ["[isIP('010.0.0.1'), isIP('::ffff:1.2.3.4'), isIP('fe80::1%eth0'), isIP('::1')]", [false, false, false, true]],
      ["cidr('10.1.2.3/8').containsCIDR('10.200.0.0/16') && string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8'", true],
      ["semver('v1.02', true).isGreaterThan(semver('1.2.0-rc.1'))", true],
      ["format.dns1123Label().validate('a.b').value()", ['must not contain dots']],
      ['[[1, 2].sum(), [2, 1].min(), [1, 2, 1].lastIndexOf(1)]', [3, 1, 2]],
      ["'a1b22'.findAll('[0-9]+')", ['1', '22']],
      ["jsonpatch.escapeKey('a/b~c')", 'a~1b~0c'],
    ],
    Kyverno: [
      [parts('nginx'), ['index.docker.io', 'library/nginx', 'latest', 'latest']],
      [parts('localhost/app:1'), ['localhost', 'app', '1', '1']],
      [parts(`ghcr.io/a/b:1@${DIGEST}`), ['ghcr.io', 'a/b', '', DIGEST]],
      ["[isImage('Upper/app'), isImage('team/app')]", [false, true]],
      ["user.parseServiceAccount('system:serviceaccount:team:bot')", { Name: 'bot', Namespace: 'team' }],
      ["parseServiceAccount('alice').Name", ''],
      ["[md5('a'), hash.sha1('a')]", ['0cc175b9c0f1b6a831c399e269772661', '86f7e437faa5a7fce15d1ddcb9eaeaea377667b8']],
      ['json.marshal(json.unmarshal(\'{"b": 1, "a": "<"}\'))', '{"a":"\\u003c","b":1}'],
      ["yaml.parse('a: [yes, 1.5]')", { a: [true, 1.5] }],
      ['[math.round(2.345, 2), math.round(-2.5, 0), math.round(1234.0, -2)]', [2.35, -3, 1200]],
      ["listObjToMap([{'n': 'a'}], [{'v': 1}], 'n', 'v')", { a: 1 }],
      ["time.truncate(time.now(), duration('1h'))", '2030-01-02T03:00:00Z'],
      ["time.toCron(timestamp('2024-03-10T04:05:06+02:00'))", '5 4 10 3 0'],
      ["[random(), random.random('[a-c]{3}x')]", ['00000000', 'aaax']],
    ],
  }),
)('%s', (_, cases) => {
  test.each(cases)('%s', (source, expected) => {
    expect(evaluate(source, object)).toEqual(expected);
  });
});

test.each([
  ['object.missing.field', 'no such key: missing'],
  ["['a', 'b'].filter(key, object[key])", 'no such key: b'],
  ['object.mixed[2]', 'index out of bounds: 2'],
  ['object.whole + object.fraction', 'no such overload'],
  ['size(object.whole)', 'no such overload: size'],
  ['quantity(object.whole)', 'no such overload: quantity(int)'],
  ['object.large * object.large', 'integer overflow'],
  ["x509.decode('text')", 'PEM'],
  ["gzip.decompress(b'text')", 'gzip: invalid header'],
  ['{1: 2}', 'has no JSON form'],
])('%s fails with "%s"', (source, message) => {
  expect(() => evaluate(source, object)).toThrow(message);
});

test('gzip reads and writes what zlib does', () => {
  const text = Array.from({ length: 3000 }, (_, at) => `é${at * at}`).join();
  expect(evaluate('gzip.decompress(base64.decode(object))', gzipSync(text).toString('base64'))).toBe(text);
  expect(gunzipSync(Buffer.from(evaluate('gzip.compress(object)', text), 'base64')).toString()).toBe(text);
});

test('a lenient orValue keeps the type of a strict one', () => {
  expect(formatType(environment.compile("{'a': true}[?'a'].orValue(false)").type)).toBe('bool');
});

test('the authorizer asks its caller', () => {
  const asked = [];
  const authorize = (review) => ({ allowed: asked.push(review) === 1, reason: 'why' });
  const bindings = {
    authorizer: authorizerValue(authorize),
    'authorizer.requestResource': resourceCheckValue(authorize, { group: 'apps', resource: 'deployments' }),
  };
  const source = `authorizer.serviceAccount('team', 'bot').group('').resource('pods').namespace('n').check('get').allowed()
    ? authorizer.requestResource.subresource('scale').check('update').reason() : ''`;
  const program = environment.extend({ libraries: [authorizerLibrary] }).compile(source);
  expect(program.evaluate(new Activation(bindings, sources, undefined))).toBe('why');
  expect(asked).toEqual([
    {
      verb: 'get',
      serviceAccount: { namespace: 'team', name: 'bot' },
      resource: { group: '', resource: 'pods', namespace: 'n' },
    },
    { verb: 'update', resource: { group: 'apps', resource: 'deployments', subresource: 'scale' } },
  ]);
});
