// Runs the steps of one scenario on a prepared cluster. Throws at the first that fails.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { eventually } from '../cluster/eventually.js';
import { bind } from './expression.js';
import { milliseconds, readObjects, readShared, rejectUnknown, runOperation } from './operation.js';
import { waitsForPods, withRunningPods } from './pod-status.js';
import { findUp, resolveStep } from './scenarios.js';

const DEFAULT_TIMEOUTS = { apply: '5s', assert: '30s', delete: '15s', error: '30s', exec: '5s' };
const TEST_FIELDS =
  'bindings concurrent description forceTerminationGracePeriod namespace skip steps template timeouts';
const STEP_FIELDS = 'bindings catch cleanup description finally name template timeouts try use';

/** Reads the nearest `.chainsaw.yaml`, in either of its versions. The test's own grace period wins over it. */
function readConfiguration(folder, test) {
  const file = findUp(folder, '.chainsaw.yaml');
  const spec = file ? readShared(file)[0].spec : {};
  const gracePeriod = test.spec.forceTerminationGracePeriod ?? (spec.execution ?? spec).forceTerminationGracePeriod;
  return {
    timeouts: { ...DEFAULT_TIMEOUTS, ...spec.timeouts },
    template: spec.templating?.enabled ?? spec.template ?? true,
    gracePeriodSeconds: gracePeriod && milliseconds(gracePeriod) / 1000,
  };
}

/** A test or a step narrows the settings around it. */
const narrowed = (context, { timeouts, template, bindings }) => ({
  ...context,
  timeouts: { ...context.timeouts, ...timeouts },
  template: template ?? context.template,
  bindings: bind(context.bindings, bindings),
});

/** Scripts write beside themselves, so they get a copy of their folder and of the files in the folder above. */
function writableCopy(folder, scratch) {
  const parent = dirname(folder);
  const isWanted = (path) => path === parent || `${path}/`.startsWith(`${folder}/`) || statSync(path).isFile();
  cpSync(parent, scratch, { recursive: true, filter: isWanted });
  execFileSync('chmod', ['-R', 'u+w', scratch]);
  return join(scratch, basename(folder));
}

async function ensureNamespace(cluster, name) {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
  if (!(await cluster.get(namespace))) await cluster.create(namespace);
  await eventually(() => cluster.request('GET', `/api/v1/namespaces/${name}/serviceaccounts/default`));
}

async function runAll(operations, context) {
  for (const operation of operations ?? []) await runOperation(operation, context);
}

/** Runs `after` whatever `main` does, and throws the earlier failure. */
async function thenAlways(main, after) {
  try {
    await main();
  } catch (error) {
    await after().catch(() => {});
    throw error;
  }
  await after();
}

async function runSteps([step, ...later], outer) {
  if (!step) return;
  const context = narrowed(outer, step);
  const run = (operations) =>
    runAll(operations, context).catch((error) => {
      throw new Error(`step "${step.name}": ${error.message}`, { cause: error });
    });
  const attempt = () =>
    run(step.try).catch((error) =>
      thenAlways(
        () => Promise.reject(error),
        () => run(step.catch),
      ),
    );
  await thenAlways(
    () => thenAlways(attempt, () => run(step.finally)).then(() => runSteps(later, outer)),
    () => run(step.cleanup),
  );
}

/** `staged` is what a stage's `prepare` gave; `limits` has `longestWait` and `longestSleep` in milliseconds. */
export async function runScenario(scenario, staged, limits) {
  const { cluster } = staged;
  const [test, ...others] = readObjects(scenario.file);
  if (test.kind !== 'Test' || others.length > 0) throw new Error('the file must hold exactly one Test');
  rejectUnknown('field of a test', test.spec, TEST_FIELDS);
  const steps = test.spec.steps.map((step) => resolveStep(step, scenario.folder, readShared));
  for (const step of steps) rejectUnknown('field of a step', step, STEP_FIELDS);

  const namespace = test.spec.namespace ?? `chainsaw-${randomBytes(4).toString('hex')}`;
  await ensureNamespace(cluster, namespace);
  const config = { serverVersion: await cluster.request('GET', '/version') };
  const scratch = join(cluster.folder, 'scenario');
  rmSync(scratch, { recursive: true, force: true });
  const context = {
    ...staged,
    ...limits,
    ...readConfiguration(scenario.folder, test),
    namespace,
    source: scenario.folder,
    folder: scenario.scripts.length > 0 ? writableCopy(scenario.folder, scratch) : scenario.folder,
    bindings: { namespace, config, values: {}, test: { metadata: test.metadata } },
  };
  const run = () => runSteps(steps, narrowed(context, test.spec));
  await (waitsForPods(scenario) ? withRunningPods(cluster, run) : run());
  // A dead webhook refuses everything, which is what many steps expect.
  if (staged.thyra?.isRunning() === false) throw new Error('the server ended');
}
