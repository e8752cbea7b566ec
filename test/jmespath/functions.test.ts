import { expect, test } from 'vitest';
import { compileJmesPath } from '../../src/jmespath/compile.ts';
import { FUNCTIONS } from '../../src/jmespath/functions/index.ts';

const environment = { now: () => Date.UTC(2024, 1, 29, 12), random: () => 0.5 };
const data = {
  people: [
    { name: 'b', age: 3 },
    { name: 'a', age: 7 },
  ],
  map: { z: 1, y: 2 },
};
const run = (text, extra = {}) => compileJmesPath(text).run(data, { ...environment, ...extra });

const RESULTS = [
  ['[abs(`-2`), ceil(`1.2`), floor(`-1.2`), avg(`[1, 2]`), avg(`[]`)]', [2, 2, -2, 1.5, null]],
  ['[round(`-2.5`, `0`), round(`9.414`, `2`)]', [-3, 9.41]],
  ["[add('1Gi', '512Mi'), add('1h', '90s'), add(`1`, `2`)]", ['1536Mi', '1h1m30s', 3]],
  ["[subtract('1', '250m'), multiply(`3`, '500m'), multiply('1h', `0.5`)]", ['750m', '1500m', '30m0s']],
  ["[divide('2k', `3`), divide('500m', `3`), divide('1Gi', '512Mi')]", ['666', '166m', 2]],
  ["[modulo(`7`, `4`), modulo('13s', '2s'), sum(['1Gi', '1Mi'])]", [3, '1s', '1025Mi']],
  ["[length('é😀'), length(map), reverse('é😀'), truncate('😀ab', `2`)]", [2, 2, '😀é', '😀a']],
  ["[contains('abc', 'b'), contains('1', `1`), contains(`[[1]]`, `[1]`)]", [true, false, true]],
  [
    '[keys(map), values(map), map(&absent, people)]',
    [
      ['y', 'z'],
      [2, 1],
      [null, null],
    ],
  ],
  ['merge(map, `{"z": 0}`)', { y: 2, z: 0 }],
  ['not_null(absent, `false`, `1`)', false],
  ["[lookup(map, 'y'), lookup(`[1]`, `-1`)]", [2, null]],
  [
    "items(map, 'k', 'v')",
    [
      { k: 'y', v: 2 },
      { k: 'z', v: 1 },
    ],
  ],
  ['object_from_lists(`["a", 1]`, `[true]`)', { a: true, 1: null }],
  [
    '[sort(`[10, 9]`), sort_by(people, &name)[].age]',
    [
      [9, 10],
      [7, 3],
    ],
  ],
  ['[max(`["a", "b"]`), min(`[]`), max_by(people, &age).name, min_by(people, &age).name]', ['b', null, 'a', 'b']],
  [
    "[type(absent), to_array('a'), to_number('1e3'), to_number('0x10'), to_boolean('TRue')]",
    ['null', ['a'], 1000, null, true],
  ],
  ['to_string(`{"b": "<", "a": [1.50]}`)', '{"a":[1.5],"b":"\\u003c"}'],
  ["[parse_json('[1]'), parse_yaml('a: yes')]", [[1], { a: true }]],
  [
    "[starts_with('ab', 'a'), ends_with('ab', 'a'), compare('a', 'b'), equal_fold('Go', 'GO')]",
    [true, false, -1, true],
  ],
  ["[to_upper('straße'), to_lower('ΑΣ'), trim('xxaxbx', 'xb'), trim_prefix('aab', 'a')]", ['STRAßE', 'ασ', 'a', 'ab']],
  ["join('-', split('a,,b', ','))", 'a--b'],
  ["[replace('abab', 'a', '$&', `1`), replace_all('ab', '', '-')]", ['$&bab', '-a-b-']],
  ["[regex_match('^\\d+$', `123456789`), pattern_match('a?c*', 'abcd')]", [true, true]],
  ["[regex_replace_all('(a)', 'ab', '${1}$1'), regex_replace_all_literal('(a)', 'ab', '$1')]", ['aab', '$1b']],
  ['[label_match(`{"y": 2}`, map), label_match(map, `{"y": 2}`)]', [true, false]],
  ["[semver_compare('1.2.3', '>=1.2.0 <2.0.0'), semver_compare('latest', '<0.0.1')]", [true, true]],
  ["random('[a-c]{3}')", 'bbb'],
  ["[base64_encode('é'), base64_decode('w6\nk=')]", ['w6k=', 'é']],
  ["[md5('a'), sha1('a'), sha256('a')][].truncate(@, `8`)", ['0cc175b9', '86f7e437', 'ca978112']],
  ["[path_canonicalize('/a/../../b//c/.'), path_canonicalize('../a/..')]", ['/b/c', '..']],
  ["image_normalize('nginx')", 'docker.io/nginx:latest'],
  [
    "['http://10.0.0.1', 'http://[::1]', 'http://localhost', 'http://192.0.2.1'][].is_external_url(@)",
    [false, false, false, true],
  ],
  [
    "[time_now(), time_now_utc(), time_since('', '2024-02-28T12:00:00Z', '')]",
    ['2024-02-29T12:00:00Z', '2024-02-29T12:00:00Z', '24h0m0s'],
  ],
  ["time_utc('2021-01-02T22:04:05-05:00')", '2021-01-03T03:04:05Z'],
  ["time_to_cron('2023-02-02T15:04:05-07:00')", '4 15 2 2 4'],
  ["time_add('2023-01-12T02:37:56-05:00', '-6h')", '2023-01-11T20:37:56-05:00'],
  ["time_truncate('2023-01-12T17:37:00Z', '2h')", '2023-01-12T16:00:00Z'],
  ["time_diff('2023-01-10T00:00:00Z', '2023-01-11T01:00:00.5Z')", '25h0m0.5s'],
  ["time_parse('Mon Jan _2 2006 3:04PM -0700', 'Wed jun  2 2021 12:45AM +0130')", '2021-06-02T00:45:00+01:30'],
  [
    "[time_parse('06-002', '20-060'), time_parse('1702691171', '86400')]",
    ['2020-02-29T00:00:00Z', '1970-01-02T00:00:00Z'],
  ],
  ["[time_before(time_now(), '2025-01-01T00:00:00Z'), time_after(time_now(), time_now())]", [true, false]],
  ["time_between(time_now(), '2024-01-01T00:00:00Z', '2025-01-01T00:00:00Z')", true],
];

const ERRORS = [
  ['length(absent)', 'Invalid type for: <nil>, expected: []jmespath.JpType{"string", "array", "object"}'],
  ['merge(map, absent)', 'Invalid type for: <nil>'],
  ["add('1h', '30m')", "JMESPath function 'add': Types mismatch"],
  ["divide('1Gi', `0`)", 'Zero divisor passed'],
  ['modulo(`1.5`, `1`)', 'Non-integer'],
  ['multiply(`1e300`, `1e300`)', 'out of range'],
  ['sum(`[]`)', 'at least one element'],
  ['sort_by(people, &absent)', 'all numbers or all strings'],
  ["to_boolean('yes')", "must be 'true' or 'false'"],
  ["base64_decode('YQ')", 'illegal base64 data'],
  ["x509_decode('')", 'failed to decode PEM block'],
  ["time_utc('x')", 'cannot parse "x" as "2006"'],
  ["time_parse('2006-01-02', '2021-02-30')", 'out of range'],
  ["is_external_url('https://a.example')[]", 'cannot be resolved'],
];

test.each(RESULTS)('%s', (text, result) => expect(run(text)).toEqual(result));

test.each(ERRORS)('%s fails', (text, message) => expect(() => run(text)).toThrow(message));

test('every function has a case', () => {
  const called = new Set([...RESULTS, ...ERRORS].flatMap(([text]) => text.match(/\w+(?=\()/g)));
  expect([...FUNCTIONS.keys()].filter((name) => !called.has(name))).toEqual([]);
});

test('a name is external only if all its addresses are', () => {
  const text = "is_external_url('https://a.example')";
  expect(run(text, { addressesOf: () => ['192.0.2.1'] })).toBe(true);
  expect(run(text, { addressesOf: () => ['192.0.2.1', '::ffff:10.0.0.1'] })).toBe(false);
});
