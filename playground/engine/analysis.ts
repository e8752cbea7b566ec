import { compile } from '../../src/engine/compile.ts';
import { isCrd } from '../../src/kube/crd.ts';
import { lint } from '../../src/lint/lint.ts';
import { InputError } from '../../src/offline/input-error.ts';
import { Inventory } from '../../src/offline/inventory.ts';
import { judge } from '../../src/offline/judge.ts';
import { manifestOf, readManifests } from '../../src/offline/manifests.ts';
import { isMeantAsPolicy } from '../../src/policy/intent.ts';
import { offlinePorts } from '../../src/offline/ports.ts';
import { resourceSubject } from '../../src/offline/subject.ts';
import type { Document } from '../../src/policy/document.ts';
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
  const written = await read('policy', input.policy, problems);
  const resources = await read('resource', input.resource, problems);
  if (!written) return { problems };
  const policies = written.filter(({ value }) => isMeantAsPolicy(value));
  const others = [...written.filter((document) => !policies.includes(document)), ...(resources ?? [])].map(
    ({ value }) => value,
  );
  const definitions = resources?.filter(({ value }) => isCrd(value)) ?? [];
  problems.push(...(await Promise.all(lint([...written, ...definitions]).map(problemOf))));
  if (policies.length === 0) problems.push({ severity: 'error', message: 'the policy editor holds no policy' });
  if (resources && resources.length > MAX_RESOURCES) {
    problems.push({ severity: 'error', message: `there are more than the limit of ${MAX_RESOURCES} resources` });
    return { problems };
  }

  const set = compile(policies, { trace: true });
  // A verdict that leaves out a broken policy would read as that policy's consent.
  if (policies.length === 0 || set.diagnostics.some(({ severity }) => severity === 'error')) return { problems };
  if (!resources) return { problems };
  const ports = offlinePorts(new Inventory(others.map(manifestOf)));
  const verdicts: Verdict[] = [];
  for (const resource of resources) {
    const judgement = await judge({ set, ports }, resourceSubject(resource, ports.discovery()), input.operation);
    verdicts.push(await verdictOf(judgement, ports));
  }
  return { problems, verdicts, conversion: await conversionOf(policies, others) };
}

/** Undefined, with the reason added to `problems`, where the text cannot be used. */
async function read(editor: EditorName, text: string, problems: Problem[]): Promise<Document[] | undefined> {
  try {
    // readManifests would give a syntax error as text for a terminal.
    parseYamlDocuments(text);
    return readManifests([{ file: editor, text }]);
  } catch (error) {
    if (error instanceof TextError) problems.push(syntaxProblem(error, editor, text));
    else if (error instanceof InputError && error.diagnostics.length > 0) {
      problems.push(...(await Promise.all(error.diagnostics.map(problemOf))));
    } else throw error;
    return undefined;
  }
}
