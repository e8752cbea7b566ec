// Converts every classic policy of a library, and has the Kyverno CLI run the output on the library's test resources.
// Fails if too few convert, or if a case cannot be replayed or is not answered as it was for the original:
//   node scripts/measure-migrate.js CORPUS [--only REGEX] [--no-replay]
// CORPUS holds library/ and expected.jsonl.
import { parseArgs } from 'node:util';
import { compilationFault } from './measure-migrate/compilation.js';
import { differences } from './measure-migrate/differences.js';
import { askKyverno } from './measure-migrate/kyverno.js';
import { classicPolicies } from './measure-migrate/library.js';
import { convertPolicy } from './measure-migrate/product.js';
import { runsFor } from './measure-migrate/runs.js';
import { Unreplayable } from './measure-migrate/unreplayable.js';

const LEAST = { validate: 0.9, mutate: 0.7, generate: 0.7 };
const FAILURES = ['disagreed', 'not replayed', 'no case, not compiled'];
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string', default: '' }, 'no-replay': { type: 'boolean' } },
});
const [corpus] = positionals;
if (!corpus) throw new Error('name the folder that holds library/ and expected.jsonl');

function typeOf({ spec: { rules = [] } }) {
  if (rules.some(({ validate }) => validate?.cel)) return 'validate.cel';
  return (
    ['mutate', 'generate', 'verifyImages', 'validate'].find((type) => rules.some((rule) => rule[type])) ?? 'cleanup'
  );
}

function replay(policy, conversion, recorded) {
  try {
    const runs = runsFor(policy, conversion, recorded);
    const found = differences(policy, conversion, recorded, runs.map(askKyverno));
    if (found.length > 0) return { outcome: 'disagreed', details: found };
    const edits = [...new Set(runs.flatMap(({ editedFor }) => editedFor))].sort();
    if (edits.length > 0) return { outcome: `agreed, edited for ${edits.join(' and ')}` };
    const isHelped = runs.some(({ context, username }) => context || username);
    return { outcome: isHelped ? 'agreed as written, with a context or user file' : 'agreed as written' };
  } catch (error) {
    if (!(error instanceof Unreplayable)) throw error;
    return { outcome: 'not replayed', details: [error.message] };
  }
}

/** Of a policy with no recorded case, all that can be asked is whether Kyverno compiles it. */
function compile({ resources }) {
  const fault = compilationFault(resources);
  return fault ? { outcome: 'no case, not compiled', details: [fault] } : { outcome: 'no case, compiled' };
}

const counts = {};
const outcomes = Object.fromEntries(FAILURES.map((outcome) => [outcome, 0]));
for (const { file, policy, cases } of classicPolicies(corpus, new RegExp(flags.only))) {
  const conversion = convertPolicy({ value: policy }, { resources: cases.flatMap(({ resources }) => resources) });
  const count = (counts[typeOf(policy)] ??= { policies: 0, converted: 0, 'with a recorded case': 0 });
  count.policies++;
  if (conversion.resources.length === 0) {
    console.log(`refused ${typeOf(policy)} ${file}: ${conversion.diagnostics[0].message}`);
    continue;
  }
  count.converted++;
  if (cases.length > 0) count['with a recorded case']++;
  if (flags['no-replay']) continue;
  const results = cases.length > 0 ? cases.map((each) => replay(policy, conversion, each)) : [compile(conversion)];
  for (const { outcome, details = [] } of results) {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    for (const line of details.slice(0, 3))
      console.log(`${outcome} ${file}: ${line.length > 800 ? `${line.slice(0, 200)} ... ${line.slice(-600)}` : line}`);
  }
}

console.table(counts);
if (!flags['no-replay']) console.table(outcomes);
const isEnough = Object.entries(LEAST).every(
  ([type, share]) => !counts[type] || counts[type].converted >= share * counts[type].policies,
);
process.exitCode = isEnough && FAILURES.every((outcome) => outcomes[outcome] === 0) ? 0 : 1;
