// Finds scenarios, and reads from each what decides where it is counted and how its cluster is set up.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { globSync } from 'tinyglobby';
import { bind, expand } from './expression.js';

export const LIBRARY_PREFIX = 'library/';

/** The nearest `name` in `folder` or above it. */
export function findUp(folder, name) {
  if (existsSync(join(folder, name))) return join(folder, name);
  return folder === dirname(folder) ? undefined : findUp(dirname(folder), name);
}

/** The files that an operation's `file` names. It may be a pattern. */
export function matchingFiles(folder, pattern) {
  if (/[*?[]/.test(pattern)) return globSync(pattern, { cwd: folder, absolute: true, dot: true }).sort();
  return [join(folder, pattern)].filter((path) => existsSync(path));
}

/** The same scenario has the same name whichever part of the corpus was asked for. */
function nameOf(folder, root) {
  const library = findUp(folder, '.chainsaw/crds');
  const path = library
    ? LIBRARY_PREFIX + relative(resolve(library, '../..'), folder).replace('/.chainsaw-test', '')
    : folder.split('/conformance/chainsaw/')[1];
  return path ?? relative(dirname(root), folder);
}

export function findScenarios(roots) {
  return roots
    .map((root) => resolve(root))
    .flatMap((root) => {
      const files = globSync('**/chainsaw-test.{yaml,yml}', { cwd: root, absolute: true, dot: true });
      if (files.length === 0) throw new Error(`no chainsaw-test.yaml under ${root}`);
      return files.sort().map((file) => ({ name: nameOf(dirname(file), root), file, folder: dirname(file) }));
    });
}

/** A step with its template, if it uses one, filled in. `read` gives the documents of a file. */
export function resolveStep(step, folder, read) {
  if (!step.use) return step;
  const [{ spec }] = read(join(folder, step.use.template));
  const bindings = [step.bindings, spec.bindings, step.use.with?.bindings].flatMap((each) => each ?? []);
  return { ...step, ...spec, bindings };
}

// Many times faster than the parser that reads what is sent, and exact enough to classify by.
const skim = (file) => loadAll(readFileSync(file, 'utf8'), { schema: CORE_SCHEMA, json: true }).filter(Boolean);

function skimOperation(operation, step, { folder, test }, contents) {
  for (const [verb, action] of Object.entries(operation)) {
    if (verb === 'script') contents.scripts.push(action.content);
    if (verb === 'command') contents.scripts.push([action.entrypoint, ...(action.args ?? [])].join(' '));
    if (verb === 'sleep') contents.sleeps.push(action.duration);
    if (verb === 'wait')
      contents.asserted.push({ apiVersion: action.apiVersion, kind: action.kind, status: action.for });
    const before = contents.written.length;
    const objects = ['assert', 'error'].includes(verb) ? contents.asserted : contents.written;
    if (action?.resource) objects.push(action.resource);
    if (action?.file) {
      const usesBinding = action.file.startsWith('(');
      const file = usesBinding ? expand(action.file, bind({ test, namespace: '' }, step.bindings)) : action.file;
      const files = matchingFiles(folder, file);
      if (files.length === 0) contents.absentFiles.push(file);
      objects.push(...files.flatMap(skim));
    }
    const expectsRefusal = action?.expect?.some(({ match, check }) => !match && check?.['($error != null)'] === true);
    if (expectsRefusal) contents.refused.push(...contents.written.slice(before));
  }
}

/** Adds the objects that a scenario writes, expects to be refused and asserts, its scripts and sleeps, and missing files. */
export function withContents(scenario) {
  const contents = { written: [], refused: [], asserted: [], scripts: [], sleeps: [], absentFiles: [] };
  try {
    const [test] = skim(scenario.file);
    for (const step of test.spec.steps.map((each) => resolveStep(each, scenario.folder, skim))) {
      for (const operation of [step.try, step.catch, step.finally, step.cleanup].flatMap((list) => list ?? [])) {
        skimOperation(operation, step, { ...scenario, test }, contents);
      }
    }
    // What a script applies counts too.
    for (const [, file] of contents.scripts.join('\n').matchAll(/(?:-f|kyverno apply)[ =]+([\w./-]+\.ya?ml)/g)) {
      contents.written.push(...matchingFiles(scenario.folder, file).flatMap(skim));
    }
    return { ...scenario, ...contents, skip: test.spec.skip === true };
  } catch (error) {
    // What it would reach is unknown, so it fails without running.
    return { ...scenario, ...contents, unreadable: error.message };
  }
}
