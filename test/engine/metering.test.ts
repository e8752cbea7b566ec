// A host can move costly work only if it hears of that work. These tests count the meter's units, and time nothing.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Activation, Bytes, CelEnvironment, kyvernoLibraries } from '../../src/cel/index.ts';
import { compileJmesPath } from '../../src/jmespath/compile.ts';
import { OPERATORS } from '../../src/rules/classic/conditions/operators.ts';
import { metered } from '../../src/values/meter.ts';
import { outcomes, pod, policy, run, saying } from '../classic/harness.ts';

/** From this size, a server gives one operation to another thread before it starts. */
const COSTLY_UNITS = 500_000;

const list = Array.from({ length: 200_000 }, (_, at) => `k${at}`);
const wide = Object.fromEntries(list.slice(0, 70_000).map((key) => [key, 'v']));
const inputs = { list, wide, text: 'é<'.repeat(250_000), json: JSON.stringify(list) };
const sources = { now: Date.now, random: Math.random };
const cel = new CelEnvironment({
  libraries: kyvernoLibraries,
  variables: { list: 'dyn', wide: 'dyn', text: 'dyn', zipped: 'dyn' },
});

const interruption = new Error('interrupted');

function stoppingAt(limit, work) {
  const check = (units) => {
    if (units >= limit) throw interruption;
  };
  return metered(check, work);
}

/** The work must also let the interruption pass as it is, or its fault would become the verdict. */
function expectInterrupted(limit, work) {
  let thrown;
  try {
    stoppingAt(limit, work);
  } catch (error) {
    thrown = error;
  }
  expect(thrown).toBe(interruption);
}

test.each([
  'keys(wide)',
  'values(wide)',
  'wide.*',
  'merge(wide, wide)',
  "items(list, 'k', 'v')",
  'object_from_lists(list, list)',
  'sort(list)',
  'sort_by(list, &@)',
  'max(list)',
  'to_string(list)',
  'to_string(wide)',
  'to_string([text])',
  'abs(list)',
  'parse_json(json)',
  'base64_encode(text)',
  'base64_decode(text)',
  'to_upper(text)',
  'reverse(text)',
  "trim(text, 'a')",
  "replace_all(text, '', 'a')",
  'truncate(text, `9`)',
  "semver_compare('1.0.0', text)",
])('JMESPath announces %s before it starts', (expression) => {
  const query = compileJmesPath(expression);
  expectInterrupted(COSTLY_UNITS, () => query.run(inputs, sources));
});

test.each([
  'list.sort()',
  'list.distinct()',
  'json.marshal(wide)',
  'json.unmarshal(text)',
  'base64.decode(text)',
  'gzip.compress(text)',
  'gzip.decompress(zipped)',
  'strings.quote(text)',
  'text.upperAscii()',
  'text.replace("", "a", 1)',
  'text.split("")',
  'text.format([])',
  '"%s".format([wide])',
  'url("/" + text).getEscapedPath()',
  'url("/?" + text).getQuery()',
])('CEL announces %s before it starts', (expression) => {
  const program = cel.compile(expression);
  const zipped = new Bytes(gzipSync(Buffer.alloc(1_000_000)));
  expectInterrupted(COSTLY_UNITS, () => program.evaluate(new Activation({ ...inputs, zipped }, sources, undefined)));
});

test.each([
  ['AnyIn', 'a', 'list'],
  ['AnyIn', 'a', 'json'],
  ['AllNotIn', 'list', 'a'],
  ['In', 'a', 'list'],
  ['In', 'list', 'a'],
])('the operator %s announces a key of %s in a value of %s', (name, key, value) => {
  expectInterrupted(COSTLY_UNITS, () => OPERATORS.get(name)(inputs[value] ?? value)(inputs[key] ?? key));
});

test('a long sum can be interrupted on its way', () => {
  const query = compileJmesPath('sum(@)');
  expectInterrupted(0, () =>
    query.run(
      Array.from({ length: 1000 }, () => '1Mi'),
      sources,
    ),
  );
});

const restricted = { validate: { podSecurity: { level: 'restricted', version: 'latest' } } };
const capable = { name: 'app', image: 'app:1', securityContext: { capabilities: { add: list } } };
const copying = {
  mutate: { patchStrategicMerge: { metadata: { labels: '{{ request.object.metadata.annotations }}' } } },
};

test.each([
  ['Pod Security over a long list', restricted, pod({ containers: [capable] })],
  [
    'a wildcard key over a wide map',
    { validate: { pattern: { metadata: { labels: { '*': 'v' } } } } },
    pod({}, { labels: wide }),
  ],
  ['a merge of a wide map', copying, pod({}, { annotations: wide })],
  ['a message with a wide map', saying('{{ request.object }}'), pod({}, { labels: wide })],
])('a rule announces %s', (_, rule, object) => {
  const evaluation = stoppingAt(COSTLY_UNITS, () => run(policy(rule), object));
  expect(outcomes(evaluation)).toMatchObject([{ status: 'error', message: 'interrupted' }]);
});
