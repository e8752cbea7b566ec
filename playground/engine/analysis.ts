import { compile } from '../../src/engine/compile.ts';
import type { PolicySet } from '../../src/engine/policy-set.ts';
import { isCrd } from '../../src/kube/crd.ts';
import { lint } from '../../src/lint/lint.ts';
import { InputError } from '../../src/offline/input/input-error.ts';
import { Inventory } from '../../src/offline/lookups/inventory.ts';
import { judge } from '../../src/offline/judge.ts';
import { manifestOf, readManifests } from '../../src/offline/input/manifests.ts';
import { isMeantAsPolicy } from '../../src/policy/intent.ts';
import { offlinePorts } from '../../src/offline/lookups/ports.ts';
import type { Source } from '../../src/offline/input/source.ts';
import { payloadSubjects, resourceSubject, type Subject } from '../../src/offline/input/subject.ts';
import type { Document } from '../../src/policy/document.ts';
import { valueAt } from '../../src/values/json.ts';
import { TextError } from '../../src/values/text-error.ts';
import { parseYamlDocuments } from '../../src/values/yaml.ts';
import { failure, type Analysis, type EditorName, type Input, type Problem, type Verdict } from '../protocol.ts';
import { conversionOf } from './conversion.ts';
import { problemOf, syntaxProblem } from './problems.ts';
import { verdictOf } from './verdict.ts';

const MAX_TEXT_LENGTH = 256 * 1024;
const MAX_RESOURCES = 100;

/** Lints, evaluates and converts. The manifests in both editors answer the policies' lookups. */
export async function analyse(input: Input): Promise<Analysis> {
  if (Math.max(input.policy.length, input.resource.length) > MAX_TEXT_LENGTH) {
    return failure(`an editor holds more than the limit of ${MAX_TEXT_LENGTH} characters; use thyra apply`);
  }
  const problems: Problem[] = [];
  const written = await read('policy', input, problems, manifestsIn);
  if (!written) return { problems };
  const policies = written.filter(({ value }) => isMeantAsPolicy(value));
  const set = compile(policies, { trace: true });
  const { resources, payloads } = await readResourceEditor(input, set, problems);
  const others = [...written.filter((document) => !policies.includes(document)), ...(resources ?? [])].map(
    ({ value }) => value,
  );
  const definitions = resources?.filter(({ value }) => isCrd(value)) ?? [];
  problems.push(...(await Promise.all(lint([...written, ...definitions]).map(problemOf))));
  if (policies.length === 0) problems.push({ severity: 'error', message: 'the policy editor holds no policy' });
  if ((payloads ?? resources ?? []).length > MAX_RESOURCES) {
    problems.push({ severity: 'error', message: `there are more than the limit of ${MAX_RESOURCES} resources` });
    return { problems };
  }

  // A verdict that leaves out a broken policy would read as that policy's consent.
  if (policies.length === 0 || set.diagnostics.some(({ severity }) => severity === 'error')) return { problems };
  if (!resources) return { problems };
  const ports = offlinePorts(new Inventory(others.map(manifestOf)));
  const verdicts: Verdict[] = [];
  for (const subject of payloads ?? resources.map((resource) => resourceSubject(resource, ports.discovery()))) {
    verdicts.push(await verdictOf(await judge({ set, ports }, subject, input.operation), ports));
  }
  return { problems, verdicts, conversion: await conversionOf(policies, others) };
}

/** It holds payloads where every policy is in one payload mode, unless all that it holds is manifests. */
async function readResourceEditor(
  input: Input,
  { policies }: PolicySet,
  problems: Problem[],
): Promise<{ resources?: Document[]; payloads?: Subject[] }> {
  const [mode, ...otherModes] = new Set(policies.map(({ payloadMode }) => payloadMode));
  if (mode && otherModes.length === 0) {
    const payloads = await read('resource', input, problems, (source) => payloadSubjects(source, mode));
    if (!payloads) return {};
    const isManifest = ({ payload }: Subject): boolean =>
      ['apiVersion', 'kind'].every((key) => valueAt(payload?.value, [key]));
    if (!payloads.every(isManifest)) return { resources: [], payloads };
  }
  return { resources: await read('resource', input, problems, manifestsIn) };
}

function manifestsIn(source: Source): Document[] {
  return readManifests([source]);
}

/** Undefined, with the reason added to `problems`, where the text cannot be used. */
async function read<Item>(
  editor: EditorName,
  input: Input,
  problems: Problem[],
  parse: (source: Source) => Item[],
): Promise<Item[] | undefined> {
  const text = input[editor];
  try {
    // `parse` would give a syntax error as text for a terminal.
    const isEmpty = parseYamlDocuments(text).every((document) => document === null);
    return isEmpty ? [] : parse({ file: editor, text });
  } catch (error) {
    if (error instanceof TextError) problems.push(syntaxProblem(error, editor, text));
    else if (error instanceof InputError && error.diagnostics.length > 0) {
      problems.push(...(await Promise.all(error.diagnostics.map(problemOf))));
    } else throw error;
    return undefined;
  }
}
