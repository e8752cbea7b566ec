// How the CPU time of `thyra apply` grows with ten times the per-namespace rules, exceptions or mutate policies.
//
//   node bench/growth.js [--only rules,exceptions,mutators] [--size 2000] [--rounds 1] [--cel]
//
// The time of a run with one of each is taken off both sizes, so that start-up does not hide the growth.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { program as command } from 'commander';
import { dump } from 'js-yaml';
import { temporaryFolder } from '../test/cluster/child.js';
import { ensurePrograms, program } from '../test/cluster/programs.js';
import { THYRA } from '../test/cluster/thyra.js';
import { median, medianRatio } from './inputs.js';
import { exceptionFor, labelPolicy, namePolicy, tenantPod } from './inputs/tenants.js';

const { only, size, rounds, cel } = command
  .option('--only <names>', 'shapes, with commas', (names) => names.split(','))
  .option('--size <count>', 'the smaller of the two sizes', Number, 2000)
  .option('--rounds <count>', 'runs of each size', Number, 1)
  .option('--cel', 'use the CEL kinds')
  .parse()
  .opts();

const MUTATED_PODS = 5;
const teams = (count) => Array.from({ length: count }, (_, at) => `team-${at}`);

/** Each gives the documents for a size, and the counts that `apply` must report for them. */
const SHAPES = {
  rules: (count) => ({
    policies: teams(count).map((team) => namePolicy({ cel, name: team, matches: team })),
    pods: teams(count).flatMap((team) => [tenantPod(team, 'allowed'), tenantPod(team, 'forbidden')]),
    expected: { pass: count, fail: count, skip: 0 },
  }),
  exceptions: (count) => {
    const policy = namePolicy({ cel, name: 'shared' });
    return {
      policies: [policy],
      exceptions: teams(count).map((team) => exceptionFor(policy, team)),
      pods: teams(count).flatMap((team) => [tenantPod(team, 'allowed'), tenantPod(team, 'forbidden', { spared: 'a' })]),
      expected: { pass: count, fail: 0, skip: count },
    };
  },
  mutators: (count) => ({
    policies: teams(count).map((team) => labelPolicy({ cel, name: team })),
    pods: teams(MUTATED_PODS).map((team) => tenantPod(team, 'allowed', { app: 'web' })),
    expected: { pass: count * MUTATED_PODS, fail: 0, skip: 0 },
    labels: count * MUTATED_PODS,
  }),
};

const folder = temporaryFolder('growth');
const read = (name) => readFileSync(join(folder.path, name), 'utf8');

function write(name, documents) {
  writeFileSync(join(folder.path, name), documents.map((each) => dump(each, { noRefs: true })).join('---\n'));
  return name;
}

/** Gives a function that runs `apply` on the shape at this size, checks its answer, and gives its CPU time and memory. */
function prepare(shape, count) {
  const { policies, exceptions, pods, expected, labels = 0 } = SHAPES[shape](count);
  const apply = ['apply', write(`policies-${count}.yaml`, policies), '-r', write(`pods-${count}.yaml`, pods)];
  if (exceptions) apply.push('--exception', write(`exceptions-${count}.yaml`, exceptions));
  const words = ['--quiet', '--format=%U %S %M', '--output=time', process.execPath, THYRA, ...apply];
  return () => {
    const { stdout, stderr } = spawnSync(program('time'), words, { cwd: folder.path, maxBuffer: Infinity });
    const summary = /^pass: .*/m.exec(stdout)?.[0].trim() ?? String(stderr);
    const isRight = Object.entries(expected).every(([status, total]) => `${summary},`.includes(`${status}: ${total},`));
    if (!isRight) throw new Error(`${count} ${shape}: expected ${JSON.stringify(expected)}, and got ${summary}`);
    const added = String(stdout).match(/^ +team-\d+: set$/gm)?.length ?? 0;
    if (added !== labels) throw new Error(`${count} ${shape}: the Pods got ${added} labels, and not ${labels}`);
    const [user, system, kibibytes] = read('time').split(' ').map(Number);
    return { seconds: user + system, mebibytes: kibibytes / 1024 };
  };
}

ensurePrograms(['time']);
try {
  const rows = {};
  for (const shape of only ?? Object.keys(SHAPES)) {
    const runs = [1, size, 10 * size].map((count) => prepare(shape, count));
    const measured = Array.from({ length: rounds }, () => runs.map((run) => run()));
    const [small, large] = [1, 2].map((at) => measured.map((round) => round[at].seconds - round[0].seconds));
    rows[shape] = {
      [`CPU seconds for ${size}`]: Number(median(small).toFixed(2)),
      [`for ${10 * size}`]: Number(median(large).toFixed(2)),
      'ratio (at most 12)': Number(medianRatio(large, small).toFixed(1)),
      'peak MiB': Math.round(measured[0][2].mebibytes),
    };
  }
  console.table(rows);
} finally {
  folder.remove();
}
