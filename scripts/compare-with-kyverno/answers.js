// Runs `apply` or `test` in Thyra or the Kyverno CLI, and reduces what it says to sorted rows that can be compared.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { globSync } from 'tinyglobby';
import { temporaryFolder } from '../../test/cluster/child.js';
import { program } from '../../test/cluster/programs.js';
import { THYRA } from '../../test/cluster/thyra.js';

const TIME_LIMIT_MS = 600_000;
const TRIGGER_NAMESPACE = 'generate.kyverno.io/trigger-namespace';

export const REPORT_FLAGS = ['--policy-report', '--output-format', 'json'];

/** The words that start an engine, which is `thyra` or `kyverno`. */
export const commandOf = (engine) => (engine === 'thyra' ? [process.execPath, THYRA] : [program('kyverno')]);

/** Neither engine gets a cluster. Node would also read NODE_EXTRA_CA_CERTS at each start, which takes longer than a small run. */
export const ENVIRONMENT = { PATH: process.env.PATH, HOME: process.env.HOME, KUBECONFIG: '/dev/null' };

export const readDocuments = (file) =>
  loadAll(readFileSync(file, 'utf8'), { schema: CORE_SCHEMA, json: true }).filter(Boolean);

/** Policies name other people's registries and services, so the engines run with no network unless it is asked for. */
function run(engine, args, { cwd, network }) {
  const isolation = network ? [] : [program('bwrap'), '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
  const [file, ...rest] = [...isolation, ...commandOf(engine), ...args];
  const settings = { cwd, env: ENVIRONMENT, maxBuffer: Infinity, timeout: TIME_LIMIT_MS };
  return new Promise((resolve, reject) => {
    const child = execFile(file, rest, settings, (_, stdout, stderr) => {
      if (stderr.startsWith('bwrap:')) reject(new Error(`cannot cut the network off: ${stderr}`));
      else resolve({ code: child.exitCode, stdout, stderr });
    });
    child.stdin.end();
  });
}

/** Kyverno puts a resource that names no namespace into `default`, even a cluster-wide one. */
const withoutDefault = (namespace = '') => (namespace === 'default' ? '' : namespace);

function tryJson(text) {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

/** Reads `apply --policy-report`, whose reports stand among other lines. Without a report there are no verdicts. */
export function readReport(stdout) {
  const reports = (stdout.match(/\{".*\}/g) ?? []).flatMap(tryJson).filter(({ kind }) => kind?.endsWith('Report'));
  if (reports.length === 0) return {};
  const [verdicts, messages] = [[], []];
  for (const { policy = '', rule = '', result, message = '', resources } of reports.flatMap(
    (each) => each.results ?? [],
  )) {
    for (const { kind = '', namespace, name = '' } of resources ?? [{}]) {
      const subject = [policy, rule, kind, withoutDefault(namespace), name];
      verdicts.push([...subject, result]);
      if (result === 'fail') messages.push([...subject, message]);
    }
  }
  return { verdicts, messages };
}

/** Reads `test -o json`. A row about a resource that the rule does not match checks nothing, and is left out. */
export function readTestRows(stdout) {
  const rows = (stdout.match(/^\[$[^]*?^\]|^\[\{.*\]$/gm) ?? []).flatMap(tryJson).flat();
  const cells = rows
    .filter(({ REASON }) => REASON !== 'Excluded')
    .map(({ POLICY, RULE, RESOURCE, RESULT }) =>
      JSON.stringify([POLICY, RULE, RESOURCE.replace('/default/', '//'), RESULT]),
    );
  return [...new Set(cells)].map((row) => JSON.parse(row));
}

const withSortedKeys = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Reads the resources that `apply -o` wrote into a folder, each as JSON text. */
export function readOutputs(folder) {
  const resources = globSync('**', { cwd: folder, absolute: true, dot: true }).flatMap(readDocuments);
  for (const { metadata = {} } of resources) {
    if (!withoutDefault(metadata.namespace ?? '')) delete metadata.namespace;
    if (metadata.labels?.[TRIGGER_NAMESPACE] === 'default') metadata.labels[TRIGGER_NAMESPACE] = '';
  }
  return [...new Set(resources.map((resource) => JSON.stringify(resource, withSortedKeys)))];
}

/** Gives `verdicts`, `messages`, `outputs` and `stderr`. */
export async function askApply(engine, args, where) {
  const folder = temporaryFolder('compare');
  try {
    const flags = [...REPORT_FLAGS, '--continue-on-fail', '-o', folder.path];
    const { stdout, stderr } = await run(engine, ['apply', ...args, ...flags], where);
    return { ...readReport(stdout), outputs: readOutputs(folder.path), stderr };
  } finally {
    folder.remove();
  }
}

/** Gives the exit `code` and the `rows`. */
export async function askTest(engine, where) {
  const { code, stdout } = await run(engine, ['test', '.', '-o', 'json', '--remove-color'], where);
  return { code, rows: readTestRows(stdout) };
}

/** The rows that one side has more often than the other, as lines to print. Order does not count. */
export function differences(kyverno = [], thyra = []) {
  const balance = new Map();
  for (const [rows, weight] of [
    [kyverno, 1],
    [thyra, -1],
  ]) {
    for (const row of rows) {
      const text = JSON.stringify(typeof row === 'string' ? JSON.parse(row) : row, withSortedKeys);
      balance.set(text, (balance.get(text) ?? 0) + weight);
    }
  }
  return [...balance]
    .filter(([, weight]) => weight !== 0)
    .sort()
    .map(([text, weight]) => `${weight > 0 ? 'only Kyverno' : 'only Thyra  '} ${text.slice(0, 600)}`);
}
