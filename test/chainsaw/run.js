// Runs Chainsaw scenarios against Thyra on real control planes. See docs/testing.md.
import { once } from 'node:events';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import { temporaryFolder } from '../cluster/child.js';
import { policyDefinitions } from '../cluster/crds.js';
import { ensurePrograms } from '../cluster/programs.js';
import { requireCorpus } from '../corpus.js';
import { areaOf, groupOf } from './areas.js';
import { milliseconds } from './operation.js';
import { describeFailure, formatCounts, formatTotals, openResults, readResults } from './results.js';
import { runScenario } from './scenario.js';
import { findScenarios, withContents } from './scenarios.js';
import { shareOut } from './schedule.js';
import { detectObstacle, readList, readSetAside } from './set-aside.js';
import { createStage } from './stage.js';

/** A server that cannot start would otherwise cost a new cluster for every scenario. */
const MAX_FAILED_STARTS = 3;

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'openssl', 'jq'];
/** With any of these, a run's counts are not those of all scenarios as they were written. */
const NARROWING = ['area', 'only', 'failed', 'sample', 'timeout', 'maxSleep'];

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

program
  .argument('[folder...]', 'folders of scenarios (default: $THYRA_CORPUS)')
  .option('--area <names>', 'only these areas or groups, with commas', (names) => names.split(','))
  .option('--only <regex>', 'only scenarios whose name matches', (text) => new RegExp(text))
  .option('--failed <folder>', 'only scenarios that failed in the run with these results')
  .option('--sample', 'only the scenarios in sample.txt')
  .option('--jobs <count>', 'control planes to run at once', Number, 1)
  .option('--timeout <duration>', 'the longest wait for a write or an assertion, such as 8s', milliseconds)
  .option('--max-sleep <duration>', 'cut sleeps of up to 20s to this', milliseconds)
  .option('--pause', 'at a failure, keep the cluster until Enter is pressed')
  .option('--no-server', 'run without Thyra, to see scenarios fail')
  .option('--results <folder>', 'a new folder for results and logs (default: one in .cache/chainsaw)')
  .option('--list', 'run nothing: print each scenario with its area, or why it is set aside')
  .parse();
const options = program.opts();
const resultsFolder = options.results ?? inProject(`.cache/chainsaw/${new Date().toISOString().replaceAll(':', '-')}`);

function selectScenarios() {
  const roots = program.args.length > 0 ? program.args : [requireCorpus()];
  const earlier = options.failed && readResults(options.failed);
  const found = findScenarios(roots);
  const sample = options.sample ? readList('sample.txt') : undefined;
  const lost = sample?.find((name) => !found.some((scenario) => scenario.name === name));
  if (lost) throw new Error(`the sample names ${lost}, which is not there`);
  const setAside = readSetAside();
  return found
    .filter(({ name }) => (options.only?.test(name) ?? true) && (sample?.includes(name) ?? true))
    .filter(({ name }) => !earlier || earlier[name]?.status === 'FAIL')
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
async function runOne(scenario, stage, results) {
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

async function runAll(scenarios, results) {
  ensurePrograms(PROGRAMS);
  const build = temporaryFolder('build');
  const settings = { definitions: await policyDefinitions(), entry: copyBuild(build.path), server: options.server };
  const share = shareOut(scenarios);
  const job = async () => {
    const stage = createStage(settings);
    let failedStarts = 0;
    for (const scenario of share()) {
      failedStarts = (await runOne(scenario, stage, results)) ? 0 : failedStarts + 1;
      if (failedStarts === MAX_FAILED_STARTS) break;
    }
    await stage.stop();
  };
  await Promise.all(Array.from({ length: Math.min(options.jobs, scenarios.length) }, job));
  build.remove();
}

/** Prints and keeps the totals of this run alone, and says whether it was whole. */
function summarize(scenarios, results) {
  const isNarrowed = !options.server || NARROWING.some((name) => options[name] !== undefined);
  const extent = isNarrowed || scenarios.some(({ status }) => !status) ? 'A partial run' : 'One whole run';
  const command = ['node test/chainsaw/run.js', ...process.argv.slice(2)].join(' ');
  const heading = `${extent} (\`${command}\`), in ${(process.uptime() / 60).toFixed(1)} minutes.`;
  const failures = scenarios.filter(({ status }) => status === 'FAIL').map(({ name }) => `- failed: ${name}\n`);
  const text = `${formatTotals(scenarios)}\n\n${failures.join('')}\n${heading}\n${formatCounts(scenarios)}\n`;
  results.writeSummary(text);
  console.log(`\n${text}Results and logs are in ${resultsFolder}`);
}

try {
  if (!(Number.isInteger(options.jobs) && options.jobs > 0)) throw new Error('--jobs takes a positive whole number');
  const scenarios = selectScenarios();
  if (scenarios.length === 0) throw new Error('no scenario is selected');
  if (options.list) {
    scenarios.forEach(print);
    console.log(formatCounts(scenarios));
  } else {
    const results = openResults(resultsFolder);
    const runnable = scenarios.filter(({ status }) => !status);
    scenarios.filter(({ status }) => status).forEach(print);
    for (const signal of ['SIGINT', 'SIGTERM']) {
      process.once(signal, () => {
        summarize(scenarios, results);
        process.exit(1);
      });
    }
    if (runnable.length > 0) await runAll(runnable, results);
    process.exitCode = runnable.every(({ status }) => status === 'pass') ? 0 : 1;
    summarize(scenarios, results);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}
