// Thyra's command line beside the Kyverno CLI: whole processes, on the same files.
//
//   node bench/cli.js [--only start,pattern,mutate,cel,suite] [--count MANIFESTS] [--rounds COUNT] [--no-peer]
//
// In a round Thyra runs twice, then Kyverno, then Thyra three times more. It exits 1 if their answers differ.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { program as command } from 'commander';
import { dump } from 'js-yaml';
import {
  commandOf,
  differences,
  ENVIRONMENT,
  readOutputs,
  readReport,
  readTestRows,
  REPORT_FLAGS,
} from '../scripts/compare-with-kyverno/answers.js';
import { temporaryFolder } from '../test/cluster/child.js';
import { ensurePrograms, program } from '../test/cluster/programs.js';
import { median, medianRatio, mutationPolicies, podSecurityPolicies, workload } from './inputs.js';
import { suiteFiles } from './inputs/suite.js';

const options = command
  .option('--only <names>', 'scenarios, with commas', (names) => names.split(','))
  .option('--count <manifests>', "in place of each scenario's own", Number)
  .option('--rounds <count>', "in place of each scenario's own", Number)
  .option('--no-peer', 'time Thyra alone')
  .parse()
  .opts();

const folder = temporaryFolder('cli');
const outputs = join(folder.path, 'out');

function write(path, documents) {
  mkdirSync(dirname(join(folder.path, path)), { recursive: true });
  writeFileSync(
    join(folder.path, path),
    documents.map((each) => dump(each, { noRefs: true, lineWidth: -1 })).join('---\n'),
  );
}

/** GNU time reports the peak memory, which Node cannot ask of a child. */
function run(engine, args) {
  const words = ['--quiet', '--format=%M', '--output=peak', ...commandOf(engine), ...args];
  const settings = { cwd: folder.path, env: ENVIRONMENT, maxBuffer: Infinity };
  const started = performance.now();
  const { status, stdout, stderr } = spawnSync(program('time'), words, settings);
  const seconds = (performance.now() - started) / 1000;
  const mebibytes = Number(readFileSync(join(folder.path, 'peak'), 'utf8')) / 1024;
  return { status, stdout, stderr, seconds, mebibytes };
}

const verdictsOf = ({ stdout }) => readReport(stdout.toString()).verdicts ?? [];

/** Kyverno moves the containers that a merge names, and Thyra keeps their order. */
const withSortedContainers = (text) =>
  JSON.parse(text, (key, value) => (key === 'containers' ? value.sort((a, b) => a.name.localeCompare(b.name)) : value));

function applying(policies, manifests) {
  write('policies.yaml', policies);
  write('manifests.yaml', manifests);
  return ['apply', 'policies.yaml', '-r', 'manifests.yaml', ...REPORT_FLAGS];
}

/** The suites expect Thyra's verdicts, so Kyverno passes them only if it agrees. */
function testing(count) {
  const manifests = workload(count);
  for (const cel of [false, true]) {
    const policies = podSecurityPolicies({ cel });
    const verdicts = verdictsOf(run('thyra', applying(policies, manifests)));
    for (const policy of policies) {
      for (const [file, documents] of Object.entries(suiteFiles(policy, manifests, verdicts))) {
        write(`suites/${policy.kind}/${policy.metadata.name}/${file}`, documents);
      }
    }
  }
  return ['test', 'suites', '-o', 'json', '--remove-color'];
}

const validating = (language) => (count) => applying(podSecurityPolicies(language), workload(count));

/** Writing a file for each resource would time the disk, so the mutated resources are compared in a run of their own. */
function compareMutatedResources(count) {
  const args = [...applying(mutationPolicies(), workload(count)), '-o', 'out'];
  const [theirs, ours] = ['kyverno', 'thyra'].map((engine) => {
    rmSync(outputs, { recursive: true, force: true });
    mkdirSync(outputs);
    run(engine, args);
    return readOutputs(outputs).map(withSortedContainers);
  });
  if (ours.length === 0) throw new Error('mutate: Thyra wrote no resources');
  requireSame('mutate: the resources', theirs, ours);
}

function requireSame(what, theirs, ours, ...details) {
  const lines = differences(theirs, ours);
  if (lines.length > 0) throw new Error([`${what} differ`, ...lines.slice(0, 10), ...details].join('\n'));
}

/**
 * `prepare` writes the files and gives the arguments. `answer` gives the rows that both engines must agree on, and
 * `compare` checks anything else, untimed.
 */
const SCENARIOS = {
  start: { count: 5, rounds: 7, prepare: validating(), answer: verdictsOf },
  pattern: { count: 2000, rounds: 1, prepare: validating(), answer: verdictsOf },
  mutate: {
    count: 1000,
    rounds: 1,
    prepare: (count) => applying(mutationPolicies(), workload(count)),
    answer: verdictsOf,
    compare: compareMutatedResources,
  },
  // Kyverno 1.17 compiles a CEL policy again for each resource, so it gets few.
  cel: { count: 50, rounds: 1, prepare: validating({ cel: true }), answer: verdictsOf },
  suite: {
    count: 300,
    rounds: 1,
    prepare: testing,
    answer: ({ status, stdout }) => (status === 0 ? readTestRows(stdout.toString()) : []),
  },
};

function measure(name) {
  const { prepare, answer, compare, ...own } = SCENARIOS[name];
  const [count, rounds] = [options.count ?? own.count, options.rounds ?? own.rounds];
  if (options.peer) compare?.(count);
  const args = prepare(count);
  const first = run('thyra', args);
  const expected = answer(first);
  if (expected.length === 0) throw new Error(`${name}: Thyra gave no answer\n${first.stderr}`);

  const [ours, theirs] = [[], []];
  const timeOurs = (times) => Array.from({ length: times }, () => run('thyra', args).seconds);
  for (let round = 0; round < rounds; round++) {
    const before = timeOurs(2);
    if (options.peer) {
      const done = run('kyverno', args);
      requireSame(`${name}: the answers`, answer(done), expected, done.stderr);
      theirs.push(done);
    }
    ours.push(median([...before, ...timeOurs(3)]));
  }
  const peerSeconds = theirs.map(({ seconds }) => seconds);
  return {
    manifests: count,
    answers: expected.length,
    'Thyra s': Number(median(ours).toFixed(3)),
    'Thyra MiB': Math.round(first.mebibytes),
    ...(options.peer && {
      'Kyverno s': Number(median(peerSeconds).toFixed(2)),
      'Kyverno MiB': Math.round(median(theirs.map(({ mebibytes }) => mebibytes))),
      ratio: Number(medianRatio(peerSeconds, ours).toFixed(1)),
    }),
  };
}

const names = options.only ?? Object.keys(SCENARIOS);
const unknown = names.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) command.error(`There is no scenario "${unknown}". They are: ${Object.keys(SCENARIOS).join(', ')}.`);
ensurePrograms(options.peer ? ['time', 'kyverno'] : ['time']);
console.table(Object.fromEntries(names.map((name) => [name, measure(name)])));
folder.remove();
