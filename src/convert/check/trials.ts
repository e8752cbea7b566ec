import { type AdmissionRequest, CONNECT_SUBRESOURCES, type Operation, type UserInfo } from '../../kube/admission.ts';
import { OPERATIONS } from '../../kube/admission.ts';
import { guessPlural } from '../../kube/plural.ts';
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import { formatApiVersion, kindOf, type Resource } from '../../kube/resource.ts';
import type { Ports } from '../../runtime/ports.ts';
import { valueAt, isObject, type Json, type JsonObject } from '../../values/json.ts';
import { overlay } from '../../values/json/overlay.ts';
import type { KindCatalog } from '../catalog.ts';
import { bodyKindOf, type MatchedResource } from '../match/kinds.ts';
import type { Environment } from '../rule/environment.ts';
import { seeded, type InputShape } from '../value/shape.ts';
import { type Chooser, deriveObject, shapesWithin, variantsOf } from './derive.ts';
import { derivedPorts } from './ports.ts';

/** A request, with the ports that answer its lookups. */
export interface Trial {
  readonly admission: AdmissionRequest;
  readonly ports: Ports;
}

const RANDOM_TRIALS = 150;
const MAX_VARIED_TRIALS = 600;
const USER: UserInfo = { username: 'someone', groups: ['system:authenticated'] };

/** Yields a plain request, then one for each value of each field, and then seeded mixtures of those values. */
export function* derivedTrials(env: Environment): Generator<Trial> {
  const { object, pod, request, namespace, lookups } = env.readings;
  const shapes = [object, pod, request, namespace, ...lookups.values()].flatMap(shapesWithin);
  const variations = shapes.flatMap((shape) =>
    variantsOf(shape, false)
      .map((_, variant) => ({ shape, variant }))
      .slice(1),
  );
  const random = seeded(variations.length);
  const pick = <T>(items: readonly T[]): T => items[Math.floor(random() * items.length)] as T;
  const plain: Chooser = () => 0;
  const choosers: Chooser[] = [
    plain,
    ...variations.slice(0, MAX_VARIED_TRIALS).map(
      ({ shape, variant }): Chooser =>
        (each, count) =>
          each === shape ? variant % count : 0,
    ),
    ...Array.from({ length: RANDOM_TRIALS }, (_, at): Chooser => mixture(random, [0.15, 0.4, 0.8][at % 3] ?? 0)),
  ];
  for (const [at, choose] of choosers.entries()) {
    const isMixture = at >= choosers.length - RANDOM_TRIALS;
    const matched = concrete(pick(env.matched));
    const operation = isMixture && at % 4 === 0 && !env.isScan ? pick(OPERATIONS) : pick(env.operations);
    if ((operation === 'CONNECT') !== CONNECT_SUBRESOURCES.includes(matched.subresource)) continue;
    const body = deriveBody(matched, env, choose);
    const old = operation === 'UPDATE' && random() < 0.7 ? deriveBody(matched, env, mixture(random, 0.2)) : body;
    const { userInfo, ...asked } = deriveObject(request, choose);
    const { groups = [], ...user } = { ...USER, ...(isObject(userInfo) && userInfo) } as UserInfo;
    // The API server leaves out an empty list of groups.
    const requester = { ...user, username: user.username || 'someone', ...(groups.length > 0 && { groups }) };
    const base = admissionOf(
      body,
      operation,
      env.catalog,
      { ...old, metadata: { ...old.metadata, ...identityOf(body) } },
      matched,
    );
    const name =
      matched.subresource && typeof asked['name'] === 'string' && asked['name'] ? { name: asked['name'] } : {};
    yield {
      admission: { ...base, ...name, userInfo: requester },
      ports: derivedPorts(env, choose, []),
    };
  }
}

/** Yields a creation, an update that changes nothing, and a deletion of each of the user's resources. */
export function* givenTrials(samples: readonly Resource[], env: Environment): Generator<Trial> {
  for (const sample of samples) {
    const row = env.catalog.discovery.findKind(kindOf(sample));
    const namespace = sample.metadata?.namespace ?? (row?.namespaced === false ? undefined : 'default');
    const body = withoutNulls({
      ...sample,
      metadata: { ...sample.metadata, ...(namespace && { namespace }) },
    }) as Resource;
    for (const operation of OPERATIONS.slice(0, env.isScan ? 1 : 3)) {
      yield { admission: admissionOf(body, operation, env.catalog), ports: derivedPorts(env, () => 0, samples) };
    }
  }
}

/** The API server drops every null except the `rules` of a Role. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) =>
      item === null && key !== 'rules' ? [] : [[key, withoutNulls(item)]],
    ),
  );
}

function mixture(random: () => number, share: number): Chooser {
  return (shape: InputShape, count) =>
    random() < (shape.fields.size > 0 ? share / 2 : share) ? Math.floor(random() * count) : 0;
}

function concrete(matched: MatchedResource): MatchedResource {
  const or = (part: string, example: string): string => (part === '*' ? example : part);
  const kind = or(matched.kind, 'Example');
  const resource = or(matched.resource, guessPlural(kind));
  return {
    ...matched,
    group: or(matched.group, 'example.com'),
    version: or(matched.version, 'v1'),
    kind,
    resource,
    subresource: or(matched.subresource, ''),
  };
}

function identityOf({ metadata }: Resource): JsonObject {
  return {
    ...(metadata?.name && { name: metadata.name }),
    ...(metadata?.namespace && { namespace: metadata.namespace }),
  };
}

function deriveBody(matched: MatchedResource, env: Environment, choose: Chooser): Resource {
  const type = bodyKindOf(matched);
  let body: Resource = deriveObject(env.readings.object, choose);
  const template = podTemplatePath(type.kind);
  if (template && (env.autogen || env.readings.pod.fields.size > 0))
    body = overlay(body, deriveObject(env.readings.pod, choose), template) as Resource;
  if (template) body = withDistinctContainers(body, template);
  const { name, namespace, generateName, ...metadata } = body.metadata ?? {};
  const identity = {
    ...(!name && generateName && type.kind !== 'Namespace' ? { generateName } : { name: name || 'a' }),
    ...(matched.row?.namespaced !== false && { namespace: namespace || env.namespace || 'a' }),
  };
  return { ...body, apiVersion: formatApiVersion(type), kind: type.kind, metadata: { ...identity, ...metadata } };
}

/** No two containers of a Pod share a name, whichever list they are in. */
function withDistinctContainers(body: Resource, template: readonly string[]): Resource {
  const path = [...template, 'spec'];
  const renamed = ['initContainers', 'ephemeralContainers'].flatMap((key) => {
    const list = valueAt(body, [...path, key]);
    return Array.isArray(list)
      ? [[key, list.filter(isObject).map((item) => ({ ...item, name: `${key[0]}${String(item['name'])}` }))]]
      : [];
  });
  if (renamed.length === 0) return body;
  return overlay(body, Object.fromEntries(renamed), path) as Resource;
}

function admissionOf(
  body: Resource,
  operation: Operation,
  { discovery }: KindCatalog,
  old = body,
  matched?: MatchedResource,
): AdmissionRequest {
  const kind = kindOf(body);
  const { group, version } = matched ?? kind;
  const resource = {
    group,
    version,
    resource: matched?.resource ?? discovery.findKind(kind)?.resource ?? guessPlural(kind.kind),
  };
  return {
    uid: '',
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    ...(matched?.subresource && { subResource: matched.subresource }),
    name: body.metadata?.name ?? '',
    namespace: body.metadata?.namespace ?? '',
    operation,
    userInfo: USER,
    object: operation === 'DELETE' ? null : body,
    oldObject: operation === 'UPDATE' ? old : operation === 'DELETE' ? body : null,
    dryRun: false,
  };
}
