// Chainsaw's operations that run a program.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startChild } from '../cluster/child.js';
import { programPath } from '../cluster/programs.js';
import { mismatches } from './assertion.js';
import { bind, expand } from './expression.js';

const EVICT = fileURLToPath(new URL('kubectl-evict.js', import.meta.url));

const quote = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

/** Nothing of the caller's environment passes: scripts see only this cluster, and Thyra under the name `kyverno`. */
function environment({ cluster, entry, confinement, namespace }) {
  const home = join(cluster.folder, 'home');
  const bin = join(home, 'bin');
  mkdirSync(bin, { recursive: true });
  for (const [name, script] of Object.entries({ kyverno: entry, 'kubectl-evict': EVICT })) {
    const text = `#!/bin/sh\nexec ${quote(process.execPath)} ${quote(script)} "$@"\n`;
    writeFileSync(join(bin, name), text, { mode: 0o755 });
  }
  // Scripts edit their kubeconfig, and count on a fresh one whose entries are named "chainsaw".
  const kubeconfig = join(home, 'kubeconfig');
  writeFileSync(kubeconfig, readFileSync(cluster.kubeconfig, 'utf8').replaceAll('"local"', '"chainsaw"'));
  return {
    ...confinement,
    HOME: home,
    PATH: bin + delimiter + programPath,
    KUBECONFIG: kubeconfig,
    NAMESPACE: namespace,
  };
}

async function run(commandFor, action, context) {
  const variables = bind(context.bindings, action.env);
  const env = {
    ...environment(context),
    ...Object.fromEntries((action.env ?? []).map(({ name }) => [name, variables[name]])),
  };
  const [command, ...args] = commandFor(env);
  const child = startChild(command, args, { env, cwd: resolve(context.folder, action.workDir ?? '.') });
  const timer = setTimeout(() => child.kill(), context.timeout);
  const { code, stdout, stderr } = await child.exited;
  clearTimeout(timer);
  const error = code === 0 ? null : code === null ? 'signal: killed' : `exit status ${code}`;
  const outcome = { ...context.bindings, stdout, stderr, error };
  const faults = action.check ? mismatches(action.check, null, outcome) : [error].filter(Boolean);
  if (faults.length > 0)
    throw new Error([...faults, `$ ${args.join(' ').trim()}`, child.log().slice(-3000)].join('\n'));
}

function waitCommand({ apiVersion, kind, name, selector, namespace, for: goal }, context) {
  if (!goal.condition && !goal.deletion) throw new Error('unknown goal for wait');
  const [version, group] = apiVersion.split('/').reverse();
  const { name: type, value = 'true' } = goal.condition ?? {};
  return [
    'kubectl',
    'wait',
    group ? `${kind}.${version}.${group}` : kind,
    name ?? (selector ? `--selector=${selector}` : '--all'),
    `--namespace=${namespace ?? context.namespace}`,
    `--for=${goal.deletion ? 'delete' : `condition=${type}=${value}`}`,
    `--timeout=${context.timeout}ms`,
  ];
}

const substitute = (argument, env) => argument.replace(/\$\{?(\w+)\}?/g, (whole, name) => env[name] ?? whole);

export const PROCESS_OPERATIONS = {
  script: (action, context) => run(() => ['sh', '-c', action.content], action, context),
  command: (action, context) =>
    run(
      (env) => [action.entrypoint, ...(action.args ?? []).map((argument) => substitute(argument, env))],
      action,
      context,
    ),
  wait: (action, context) => run(() => waitCommand(expand(action, context.bindings), context), {}, context),
};
