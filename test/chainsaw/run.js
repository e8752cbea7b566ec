// Runs Chainsaw scenarios against Thyra on real control planes. See docs/testing.md.
import { once } from 'node:events';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import { temporaryFolder } from '../cluster/child.js';
import { policyDefinitions } from '../cluster/crds.js';
import { areaOf, groupOf } from './areas.js';
import { milliseconds } from './operation.js';
import { profileOf } from './profiles.js';
import { describeFailure, formatTotals, openResults } from './results.js';
import { runScenario } from './scenario.js';
import { findScenarios, LIBRARY_PREFIX, withContents } from './scenarios.js';
import { detectObstacle, readList, readSetAside } from './set-aside.js';
import { createStage } from './stage.js';

/** A server that cannot start would otherwise cost a new cluster for every scenario. */
const MAX_FAILED_STARTS = 3;

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

program
  .argument('[folder...]', 'folders of scenarios (default: $THYRA_CORPUS, or ../shared/corpus)')
  .option('--area <names>', 'only these areas or groups, with commas', (names) => names.split(','))
  .option('--only <regex>', 'only scenarios whose name matches', (text) => new RegExp(text))
  .option('--failed', 'only scenarios that failed when last run')
  .option('--unfinished', 'only scenarios that failed or have no result yet')
  .option('--sample', 'only the scenarios in sample.txt')
  .option('--jobs <count>', 'control planes to run at once', Number, 1)
  .option('--timeout <duration>', 'the longest wait for a write or an assertion, such as 8s', milliseconds)
  .option('--max-sleep <duration>', 'cut sleeps of up to 20s to this', milliseconds)
  .option('--pause', 'at a failure, keep the cluster until Enter is pressed')
  .option('--no-server', 'run without Thyra, to see scenarios fail')
  .option('--results <folder>', 'where results and logs are kept', inProject('.cache/chainsaw'))
  .option('--list', 'run nothing: print each scenario with its last result, and the totals')
  .parse();
const options = program.opts();
const results = openResults(options.results);
const earlier = results.read();

function selectScenarios() {
  const roots = program.args.length > 0 ? program.args : [process.env.THYRA_CORPUS ?? inProject('../shared/corpus')];
  const found = findScenarios(roots);
  const sample = options.sample ? readList('sample.txt') : undefined;
  const lost = sample?.find((name) => !found.some((scenario) => scenario.name === name));
  if (lost) throw new Error(`the sample names ${lost}, which is not there`);
  const setAside = readSetAside();
  return found
    .filter(({ name }) => (options.only?.test(name) ?? true) && (sample?.includes(name) ?? true))
    .filter(({ name }) => !options.failed || earlier[name]?.status === 'FAIL')
    .filter(({ name }) => !options.unfinished || earlier[name]?.status !== 'pass')
    .map(withContents)
    .map((scenario) => {
      const obstacle = setAside.get(scenario.name) ?? detectObstacle(scenario);
      const status = scenario.skip ? 'skip' : obstacle && 'aside';
      return {
        ...scenario,
        area: areaOf(scenario),
        status,
        note: obstacle && `${obstacle.reason}: ${obstacle.detail}`,
      };
    })
    .filter(({ area }) => options.area?.some((name) => name === area || name === groupOf(area)) ?? true);
}

function print({ status = '-', area, name, note }) {
  console.log(`${status.padEnd(5)} [${area}] ${name}${note ? ` (${note})` : ''}`);
}

/** A copy of the build, so that building again does not disturb a run. */
function copyBuild(folder) {
  for (const path of ['bin', 'dist', 'package.json']) cpSync(inProject(path), join(folder, path), { recursive: true });
  for (const path of ['node_modules', 'charts']) symlinkSync(inProject(path), join(folder, path));
  return join(folder, 'bin/thyra.js');
}

/** Says whether the cluster and the server started. */
async function runOne(scenario, stage) {
  const limits = { longestWait: options.timeout ?? Infinity, longestSleep: options.maxSleep ?? Infinity };
  let staged, mark, failure;
  let started = Date.now();
  try {
    if (scenario.unreadable) throw new Error(scenario.unreadable);
    staged = await stage.prepare(scenario);
    [mark, started] = [staged.thyra?.logMark(), Date.now()];
    await runScenario(scenario, staged, limits);
  } catch (error) {
    failure = error.message;
  }
  scenario.status = failure === undefined ? 'pass' : 'FAIL';
  print({ ...scenario, note: `${((Date.now() - started) / 1000).toFixed(1)} s` });
  results.record(scenario.name, { status: scenario.status, failure: failure?.slice(0, 600) });
  if (failure !== undefined) {
    const log = staged?.thyra?.log(mark) ?? '';
    console.log(
      describeFailure(failure, log, results.writeLog(scenario.name, `${scenario.file}\n${failure}\n\n${log}`)),
    );
  }
  if (!staged) return scenario.unreadable !== undefined;
  if (failure !== undefined && options.pause) {
    console.log(`      paused: export KUBECONFIG=${staged.cluster.kubeconfig}`);
    await once(process.stdin.resume(), 'data');
    process.stdin.pause();
  }
  const spoiled = await stage.reset();
  if (spoiled) console.error(`      starting a new cluster after ${scenario.name}: ${spoiled}`);
  return true;
}

async function runAll(scenarios) {
  const build = temporaryFolder('build');
  const settings = { definitions: await policyDefinitions(), entry: copyBuild(build.path), server: options.server };
  // Scenarios that share a set-up run together, since changing it means a restart.
  const setUpOf = ({ name, area }) => `${name.startsWith(LIBRARY_PREFIX)} ${JSON.stringify(profileOf(area))}`;
  const queue = scenarios.toSorted((a, b) => setUpOf(a).localeCompare(setUpOf(b)));
  const job = async () => {
    const stage = createStage(settings);
    for (let failedStarts = 0; queue.length > 0 && failedStarts < MAX_FAILED_STARTS;) {
      failedStarts = (await runOne(queue.shift(), stage)) ? 0 : failedStarts + 1;
    }
    await stage.stop();
  };
  await Promise.all(Array.from({ length: Math.min(options.jobs, queue.length) }, job));
  build.remove();
}

try {
  if (!(Number.isInteger(options.jobs) && options.jobs > 0)) throw new Error('--jobs takes a positive whole number');
  const scenarios = selectScenarios();
  if (scenarios.length === 0) throw new Error('no scenario is selected');
  const runnable = scenarios.filter(({ status }) => !status);
  if (options.list) {
    for (const scenario of runnable) {
      const { status, failure } = earlier[scenario.name] ?? {};
      Object.assign(scenario, { status, note: failure?.replaceAll('\n', '; ').slice(0, 240) });
    }
    scenarios.forEach(print);
  } else {
    scenarios.filter(({ status }) => status).forEach(print);
    if (runnable.length > 0) await runAll(runnable);
    process.exitCode = runnable.every(({ status }) => status === 'pass') ? 0 : 1;
  }
  console.log(`\n${formatTotals(scenarios)}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}
