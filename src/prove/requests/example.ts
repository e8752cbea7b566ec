// A real request with the answers to its lookups, as the engine can judge it.
import { evaluate } from '../../engine/evaluate.ts';
import type { Evaluation } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { ApiResource } from '../../kube/discovery.ts';
import { formatApiVersion, kindOf, NAMESPACE_LABEL, type Resource } from '../../kube/resource.ts';
import { compileSelector } from '../../kube/selector.ts';
import { answerApiCall, type ApiReader } from '../../offline/lookups/api-call.ts';
import { noPorts } from '../../runtime/no-ports.ts';
import { NotGivenError, type Ports, type Roles } from '../../runtime/ports.ts';
import type { Request } from '../../runtime/request.ts';
import { EvaluationError } from '../../values/errors.ts';
import { deepEqual, isObject, type Json, type JsonObject } from '../../values/json.ts';
import type { Interpretation } from '../logic/concrete.ts';
import { NOW } from '../logic/value.ts';
import { complete } from './complete.ts';
import type { Lookup } from './lookups.ts';
import { admissionOf, type UnknownRequest } from './request.ts';
import type { ServedKinds } from './served-kinds.ts';

/** The answer to a lookup that is not of a resource, such as an HTTP call. */
export interface LookupAnswer {
  readonly port: Lookup['port'];
  readonly question: Json[];
  readonly answer: Json;
}

export interface Example {
  readonly admission: AdmissionRequest;
  readonly roles: Roles;
  /** The resources that the cluster holds. */
  readonly resources: readonly Resource[];
  readonly answers: readonly LookupAnswer[];
  /** The kinds that were looked up. */
  readonly rows: readonly ApiResource[];
}

export function exampleOf(request: UnknownRequest, values: Interpretation): Example {
  const admission = values.valueOfShape(admissionOf(request)) as AdmissionRequest;
  const resources: Resource[] = [];
  const answers: LookupAnswer[] = [];
  for (const { port, args, row, answer } of request.lookups.asked) {
    const question = args.map((arg) => (values.valueOfShape(arg) ?? null) as Json);
    const value = values.valueOf(answer) as Json | undefined;
    if (value === undefined) continue;
    if (!row) answers.push({ port, question, answer: value });
    else
      resources.push(
        ...[value]
          .flat()
          .filter(isObject)
          .map((found, at) => asResource(found, row, question, at)),
      );
  }
  const rows = request.lookups.asked.flatMap(({ row }) => row ?? []);
  return {
    admission,
    roles: values.valueOfShape(request.roles) as Roles,
    resources,
    answers,
    rows,
  };
}

function asResource(found: Resource, row: ApiResource, [namespace, name]: Json[], at: number): Resource {
  const metadata = { ...found.metadata, name: String(name ?? found.metadata?.name ?? `existing-${at + 1}`) };
  if (row.namespaced) metadata.namespace = String(namespace || metadata.namespace || 'default');
  if (row.kind === 'Namespace') metadata.labels = { ...metadata.labels, [NAMESPACE_LABEL]: metadata.name };
  const { apiVersion: _version, kind: _kind, metadata: _metadata, ...rest } = found;
  return { apiVersion: formatApiVersion(row), kind: row.kind, metadata, ...rest };
}

/** Adds the fields that the API server needs. */
export function completed(example: Example, catalog: ServedKinds): Example {
  const fill = (resource: Resource): Resource => complete(resource, catalog.knownSchema(kindOf(resource))) as Resource;
  const { object, oldObject } = example.admission;
  const admission = { ...example.admission, object: object && fill(object), oldObject: oldObject && fill(oldObject) };
  return { ...example, admission, resources: example.resources.map(fill) };
}

/** Runs the real engine. It gives undefined if a policy asks a question that the example has no answer to. */
export function judgeExample(
  set: PolicySet,
  example: Example,
  catalog: ServedKinds,
  only?: Request['only'],
): Evaluation | undefined {
  let isAnswered = true;
  const answer = (port: LookupAnswer['port'], ...question: Json[]): Json => {
    const found = example.answers.find((each) => each.port === port && deepEqual(each.question, question));
    if (found) return found.answer;
    isAnswered = false;
    throw new EvaluationError('the lookup has no answer');
  };
  const discovery = catalog.discovery.with(example.rows.filter((row) => !catalog.discovery.findResource(row)));
  const ofKind = (type: { apiVersion: string; kind: string; namespace?: string }): Resource[] =>
    example.resources.filter(
      ({ apiVersion, kind, metadata }) =>
        apiVersion === type.apiVersion &&
        kind === type.kind &&
        (!type.namespace || (metadata?.namespace ?? type.namespace) === type.namespace),
    );
  const reader: ApiReader = {
    discovery: () => discovery,
    getResource: (ref) =>
      ofKind(ref).find(({ metadata }) => metadata?.name === ref.name) ??
      (ref.kind === 'Namespace' && ref.name === example.admission.namespace
        ? asResource({}, discovery.findKind(ref) as ApiResource, ['', ref.name], 0)
        : undefined),
    listResources: (query) => ofKind(query).filter(({ metadata }) => compileSelector(query.selector)(metadata?.labels)),
  };
  const ports: Ports = {
    ...noPorts,
    ...reader,
    now: () => NOW,
    roles: () => example.roles,
    apiCall: (call) => {
      try {
        return answerApiCall(call, reader);
      } catch (error) {
        if (!(error instanceof NotGivenError)) throw error;
        if (error.message.endsWith('not found')) throw new EvaluationError(error.message);
        return answer('apiCall', call.method, call.path, call.body ?? null);
      }
    },
    http: ({ method, url, headers = {}, body = null }) => ({
      status: 200,
      body: answer('http', method, url, headers, body),
    }),
    globalContext: (name, projection) => answer('globalContext', projection ? `${name}.${projection}` : name),
    authorize: () => answer('unanswerable') as never,
    images: { data: ({ reference }) => answer('image', reference) as JsonObject },
  };
  const evaluation = evaluate(set, { admission: example.admission, phases: ['validate'], only }, ports) as Evaluation;
  return isAnswered ? evaluation : undefined;
}
