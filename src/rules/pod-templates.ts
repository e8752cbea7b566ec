// Autogen applies a rule about Pods to the Pod templates of workloads. This file holds what both languages need for
// that at run time: it finds the templates, and shows each to the rule as its Pods will be.
import type { AdmissionRequest } from '../kube/admission.ts';
import { podTemplatePath } from '../kube/pod-controllers.ts';
import type { Resource } from '../kube/resource.ts';
import type { Outcome, Status } from '../runtime/outcome.ts';
import type { Rule, Scope } from '../runtime/rule.ts';
import { EvaluationError } from '../values/errors.ts';
import { isObject, objectAt, valueAt, type Json, type JsonObject, type JsonPath } from '../values/json.ts';
import { copyOf, withField } from '../values/json/copy.ts';
import { ScopeView } from './scope-view.ts';

type RunRule = Rule['run'];

const POD = { group: '', version: 'v1', kind: 'Pod' };
const PODS = { group: '', version: 'v1', resource: 'pods' };
const MAX_TEMPLATES = 100;
const WORST_FIRST: readonly Status[] = ['fail', 'error', 'warn', 'pass', 'skip'];
const NO_TEMPLATE: Outcome = { status: 'skip', message: 'the resource has no Pod template' };

/** Gives the path to a resource's Pod. A custom kind that is named for classic autogen has it at `spec.template`. */
export function templatePathIn({ resource, rule }: Scope): readonly string[] | undefined {
  return podTemplatePath(resource.kind ?? '') ?? (rule.autogen && ['spec', 'template']);
}

/**
 * The scope for a rule whose paths were rewritten to point at the template. A Pod always has metadata with a name and a
 * namespace, and a template has neither, so the template is given those of its workload.
 */
export function withCompleteTemplate(scope: Scope): Scope {
  return scope.shared(completeTemplate);
}

function completeTemplate(scope: Scope): Scope {
  const path = templatePathIn(scope) ?? [];
  const complete = (workload: Resource): Resource => {
    const template = valueAt(workload, path);
    if (!isObject(template)) return workload;
    return replaceAt(workload, path, withField(template, 'metadata', podMetadata(workload, template)));
  };
  return new ScopeView(scope, mapObjects(scope.admission, complete));
}

/** Runs a rewritten rule in that scope. What was lent to the template does not end up in a patch. */
export function onCompleteTemplate(run: RunRule): RunRule {
  return (scope) => {
    const view = withCompleteTemplate(scope);
    const outcomes = run(view);
    if (outcomes && !('status' in outcomes)) return outcomes.map((outcome) => withoutLoans(outcome, scope, view));
    return outcomes?.patched ? withoutLoans(outcomes, scope, view) : outcomes;
  };
}

function withoutLoans(outcome: Outcome, scope: Scope, view: Scope): Outcome {
  if (!outcome.patched) return outcome;
  if (outcome.patched === view.resource) return { ...outcome, patched: scope.resource };
  const path = templatePathIn(scope) ?? [];
  const before = valueAt(scope.resource, path);
  const after = valueAt(outcome.patched, path);
  if (!isObject(before) || !isObject(after)) return outcome;
  const { metadata } = before;
  const keepsMetadata = isObject(metadata) && after['metadata'] === objectAt(view.resource, ...path)['metadata'];
  const template = keepsMetadata ? withField(after, 'metadata', metadata) : withOwnIdentity(after, before);
  return { ...outcome, patched: replaceAt(outcome.patched, path, template) };
}

/** Runs a rule as it was written on each Pod template of a workload. The worst outcome is the result. */
export function onEachPod(run: (pod: Scope, workload: Scope) => ReturnType<RunRule>): RunRule {
  return (scope) => {
    const pods = scope.shared(podsOf);
    if (pods.length === 0) return NO_TEMPLATE;
    let patched = scope.resource;
    const outcomes = pods.flatMap(({ path, pod }) =>
      [run(pod, scope) ?? []].flat().map((outcome) => {
        if (outcome.patched && outcome.patched !== pod.resource) patched = withPod(patched, path, outcome.patched);
        const isLocated = pods.length > 1 && outcome.status !== 'pass';
        return isLocated ? { ...outcome, message: `${outcome.message} (pod template at ${path.join('.')})` } : outcome;
      }),
    );
    const [worst] = outcomes.toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
    return worst && outcomes.some((outcome) => outcome.patched) ? { ...worst, patched } : worst;
  };
}

function podsOf(scope: Scope): { path: JsonPath; pod: Scope }[] {
  const { resource, admission } = scope;
  const known = podTemplatePath(resource.kind ?? '');
  const isBuiltIn = known && ['', 'apps', 'batch'].includes(admission.kind.group);
  const paths = isBuiltIn ? [known].filter((path) => isObject(valueAt(resource, path))) : findTemplates(resource, []);
  if (paths.length > MAX_TEMPLATES) {
    throw new EvaluationError(`the resource has more than the limit of ${MAX_TEMPLATES} Pod templates`);
  }
  return paths.map((path) => {
    const podAt = (workload: Resource): Resource | null => {
      const template = valueAt(workload, path);
      if (!isObject(template)) return null;
      return { apiVersion: 'v1', kind: 'Pod', metadata: podMetadata(workload, template), spec: template['spec'] ?? {} };
    };
    return { path, pod: new ScopeView(scope, { ...mapObjects(admission, podAt), kind: POD, resource: PODS }) };
  });
}

/** A custom workload may keep its templates anywhere, so they are known by their `spec.containers`. */
function findTemplates(value: Json, path: JsonPath): JsonPath[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => findTemplates(item, [...path, index]));
  if (!isObject(value)) return [];
  if (Array.isArray(valueAt(value, ['spec', 'containers']))) return [path];
  return Object.entries(value)
    .filter(([key]) => path.length > 0 || (key !== 'status' && key !== 'metadata'))
    .flatMap(([key, item]) => findTemplates(item, [...path, key]));
}

function mapObjects(admission: AdmissionRequest, change: (workload: Resource) => Resource | null): AdmissionRequest {
  const { object, oldObject } = admission;
  return Object.assign({}, admission, { object: object && change(object), oldObject: oldObject && change(oldObject) });
}

function podMetadata({ metadata: workload }: Resource, { metadata }: JsonObject): JsonObject {
  const completed = copyOf(isObject(metadata) ? metadata : {});
  if (workload?.name) completed['name'] = workload.name;
  if (workload?.namespace) completed['namespace'] = workload.namespace;
  return completed;
}

function withPod(workload: Resource, path: JsonPath, { metadata = {}, spec = {} }: Resource): Resource {
  const template = valueAt(workload, path) as JsonObject;
  return replaceAt(workload, path, withOwnIdentity({ ...template, metadata, spec }, template));
}

/** Gives a changed template the name and namespace that the original had, which are usually none. */
function withOwnIdentity(changed: JsonObject, original: JsonObject): JsonObject {
  const { metadata: lent, ...rest } = changed;
  const metadata = isObject(lent) ? { ...lent } : {};
  for (const key of ['name', 'namespace']) {
    const value = valueAt(original, ['metadata', key]);
    if (value === undefined) delete metadata[key];
    else metadata[key] = value;
  }
  if (isObject(original['metadata']) || Object.keys(metadata).length > 0) return { ...changed, metadata };
  return original['metadata'] === null ? { ...changed, metadata: null } : rest;
}

function replaceAt(root: Resource, path: JsonPath, value: JsonObject): Resource {
  return replaceFrom(0, root, path, value) as Resource;
}

function replaceFrom(depth: number, node: Json | undefined, path: JsonPath, value: JsonObject): Json {
  const step = path[depth];
  if (step === undefined) return value;
  if (Array.isArray(node)) return node.with(Number(step), replaceFrom(depth + 1, node[Number(step)], path, value));
  const map = node as JsonObject;
  return withField(map, String(step), replaceFrom(depth + 1, map[step], path, value));
}
