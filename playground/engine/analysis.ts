import { compile } from '../../src/engine/compile.ts';
import type { PolicySet } from '../../src/engine/policy-set.ts';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { isCrd } from '../../src/kube/crd.ts';
import { kindOf, type Resource } from '../../src/kube/resource.ts';
import { lint } from '../../src/lint/lint.ts';
import { userInfoFile } from '../../src/offline/input/file-schemas.ts';
import { manifestOf } from '../../src/offline/input/manifests.ts';
import { misspeltKinds } from '../../src/offline/input/misspelt-kinds.ts';
import { payloadSubjects, resourceSubject, type Subject } from '../../src/offline/input/subject.ts';
import { readTypedFile } from '../../src/offline/input/typed-file.ts';
import { Inventory } from '../../src/offline/lookups/inventory.ts';
import { offlinePorts } from '../../src/offline/lookups/ports.ts';
import type { Diagnostic, Document } from '../../src/policy/document.ts';
import { isMeantAsPolicy } from '../../src/policy/intent.ts';
import { findKindDefinition } from '../../src/policy/kinds.ts';
import { valueAt } from '../../src/values/json.ts';
import type { Analysis, Input, Problem, Verdict } from '../protocol.ts';
import { manifestsIn, readEditor } from './editors.ts';
import { problemOf } from './problems.ts';
import { verdictOf } from './verdict.ts';

const MAX_RESOURCES = 100;

/** Lints and evaluates. The manifests in the policy and resource editors answer the policies' lookups. */
export async function analyse(input: Input): Promise<Analysis> {
  const problems: Problem[] = [];
  const written = await readEditor('policy', input, problems, manifestsIn);
  if (!written) return { problems };
  const policies = written.filter(({ value }) => isMeantAsPolicy(value));
  const set = compile(policies, { trace: true });
  const { resources, payloads } = await readResourceEditor(input, set, problems);
  const olds = input.operation === 'UPDATE' ? await readEditor('old', input, problems, manifestsIn) : [];
  const users = await readEditor('user', input, problems, (source) => readTypedFile(source, userInfoFile));
  const definitions = resources?.filter(({ value }) => isCrd(value)) ?? [];
  const unknown = unknownKinds(resources ?? [], [...written, ...definitions]);
  problems.push(...(await Promise.all([...lint([...written, ...definitions]), ...unknown].map(problemOf))));
  if (policies.length === 0) problems.push({ severity: 'error', message: 'the policy editor holds no policy' });
  if ((payloads ?? resources ?? []).length > MAX_RESOURCES) {
    problems.push({ severity: 'error', message: `there are more than the limit of ${MAX_RESOURCES} resources` });
    return { problems };
  }

  // A verdict that leaves out a broken policy would read as that policy's consent.
  if (policies.length === 0 || set.diagnostics.some(({ severity }) => severity === 'error')) return { problems };
  if (!resources || !olds || !users) return { problems };
  const others = [...written.filter((document) => !policies.includes(document)), ...resources];
  const { userInfo, roles = [], clusterRoles = [] } = users[0]?.value ?? {};
  const inventory = new Inventory(others.map(({ value }) => manifestOf(value)));
  const offline = { set, userInfo, ports: offlinePorts(inventory, { roles: { roles, clusterRoles } }) };
  const subjectOf = (document: Document): Subject => resourceSubject(document, inventory.discovery);
  const oldResources = new Map(olds.map(subjectOf).map(({ resource }) => [identityOf(resource), resource]));
  const verdicts: Verdict[] = [];
  for (const subject of payloads ?? resources.map(subjectOf)) {
    const oldResource = oldResources.get(identityOf(subject.resource)) ?? null;
    verdicts.push(await verdictOf(offline, { ...subject, oldResource }, input.operation));
  }
  return { problems, verdicts };
}

/** A cluster refuses a kind that it does not serve, whatever the policies say. */
function unknownKinds(resources: readonly Document[], others: readonly Document[]): Diagnostic[] {
  const defined = others
    .filter(({ value }) => isCrd(value))
    .map(({ value }) => valueAt(value, ['spec', 'names', 'kind']));
  return resources.flatMap((document): Diagnostic[] => {
    const { group, kind } = kindOf(document.value);
    if (builtinDiscovery().findKind({ group, kind }) || findKindDefinition({ group, kind }) || defined.includes(kind))
      return [];
    const misspelt = misspeltKinds([{ ...manifestOf(document.value), read: () => document }]);
    const message = `${document.value.apiVersion} has no built-in kind "${kind}"`;
    const fix = 'if it is a custom kind, add its CRD to either editor';
    return misspelt.length > 0 ? misspelt : [{ severity: 'warning', document, path: ['kind'], message, fix }];
  });
}

function identityOf(resource: Resource): string {
  const { group, kind } = kindOf(resource);
  return JSON.stringify([group, kind, resource.metadata?.namespace, resource.metadata?.name]);
}

/** It holds payloads where every policy is in one payload mode, unless all that it holds is manifests. */
async function readResourceEditor(
  input: Input,
  { policies }: PolicySet,
  problems: Problem[],
): Promise<{ resources?: Document[]; payloads?: Subject[] }> {
  const [mode, ...otherModes] = new Set(policies.map(({ payloadMode }) => payloadMode));
  if (mode && otherModes.length === 0) {
    const payloads = await readEditor('resource', input, problems, (source) => payloadSubjects(source, mode));
    if (!payloads) return {};
    const isManifest = ({ payload }: Subject): boolean =>
      ['apiVersion', 'kind'].every((key) => valueAt(payload?.value, [key]));
    if (!payloads.every(isManifest)) return { resources: [], payloads };
  }
  return { resources: await readEditor('resource', input, problems, manifestsIn) };
}
