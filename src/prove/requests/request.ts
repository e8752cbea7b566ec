// An admission request of a known kind and operation, whose object, old object and user are unknown.
import { USER_INFO_FIELDS } from '../../kube/admission-schema.ts';
import type { Operation } from '../../kube/admission.ts';
import type { Schema } from '../../kube/openapi.ts';
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import { formatApiVersion, isNamespace } from '../../kube/resource.ts';
import { UNKNOWN_USER } from '../../runtime/scoped-client.ts';
import { TRUE } from '../logic/formula.ts';
import { fieldAt, fieldOf, withFields } from '../logic/maps.ts';
import { NOWHERE } from '../logic/place.ts';
import { newTerm } from '../logic/term.ts';
import { concatenate } from '../logic/text.ts';
import type { Cases, Shape, Term } from '../logic/types.ts';
import { ABSENT, bind, bindAll, choose, constant, known, mapOf, only, orElse, read, typeOf } from '../logic/value.ts';
import { SymbolicLookups } from './lookups.ts';
import type { ServedKinds, RequestType, Row } from './served-kinds.ts';

export interface UnknownRequest {
  readonly row: Row;
  readonly operation: Operation;
  /** This is null where the operation has none. */
  readonly object: Shape;
  readonly oldObject: Shape;
  readonly name: Shape;
  /** This is empty for a cluster-wide resource. */
  readonly namespace: Shape;
  readonly userInfo: Shape;
  /** The user's `roles` and `clusterRoles`. */
  readonly roles: Shape;
  /** The other fields of the AdmissionRequest. */
  readonly envelope: Readonly<Record<string, Cases>>;
  readonly lookups: SymbolicLookups;
}

const TEXT: Schema = { type: 'string' };
const TEXTS: Schema = { type: 'array', items: TEXT };
const USER: Schema = {
  type: 'object',
  title: 'UserInfo',
  required: ['username', 'groups'],
  properties: USER_INFO_FIELDS,
};
const ROLES: Schema = {
  type: 'object',
  required: ['roles', 'clusterRoles'],
  properties: { roles: TEXTS, clusterRoles: TEXTS },
};

function input(name: string, schema: Schema): Term {
  return newTerm({ kind: 'root', name }, { schema, present: TRUE });
}

export function unknownRequest({ row, operation }: RequestType, catalog: ServedKinds): UnknownRequest {
  const body = row.bodyKind ?? row;
  const name = input('name', TEXT).as('string');
  const namespace = row.namespaced ? input('namespace', TEXT).as('string') : constant('');
  const { resources } = catalog.discovery;
  const sameKind = resources.filter((other) => other.kind === row.kind);
  const sameGroup = sameKind.filter((other) => other.group === row.group);
  /** A name that stands for all others is an unknown, which differs from those that have rows of their own. */
  const nameOrUnknown = (field: string, value: string, taken: false | undefined | readonly string[]): Cases =>
    taken
      ? read(input(field, { ...TEXT, default: value, not: { enum: taken.filter((each) => each !== value) } }))
      : known(value);
  const kind = nameOrUnknown('kind', body.kind, row.isAnyKind && resources.map((other) => other.kind));
  const group = nameOrUnknown('group', row.group, row.isAnyGroup && sameKind.map((other) => other.group));
  const version = nameOrUnknown('version', row.version, row.isAnyVersion && sameGroup.map((other) => other.version));
  const apiVersion =
    row.isAnyGroup || row.isAnyVersion
      ? bindAll([group, known('/'), version], (parts) => only(concatenate(parts, NOWHERE)))
      : known(formatApiVersion(body));
  const schema = catalog.schemaOf(body);
  const objectNamed = (root: string): Shape => {
    if (operation === 'CONNECT') return mapOf({ apiVersion, kind, metadata: ABSENT }, input(root, schema));
    const base = input(root, { ...schema, required: [...(schema.required ?? []), 'metadata'] });
    const metadata = mapOf(
      { name: only(name), namespace: row.namespaced ? only(namespace) : ABSENT },
      base.entry('metadata'),
    );
    return mapOf({ apiVersion, kind, metadata: only(metadata) }, base);
  };
  const kindField = only(
    mapOf(row.bodyKind ? { group: known(body.group), version: known(body.version), kind } : { group, version, kind }),
  );
  const resource = only(
    mapOf({
      group,
      version,
      resource: nameOrUnknown('resource', row.resource, row.isAnyKind && resources.map((other) => other.resource)),
    }),
  );
  // Both are made for every operation, so that the terms after them have the same numbers in each.
  const [object, oldObject] = [objectNamed('object'), objectNamed('oldObject')];
  const subResource = row.subresource ? known(row.subresource) : ABSENT;
  return {
    row,
    operation,
    object: operation === 'DELETE' ? constant(null) : object,
    oldObject: operation === 'UPDATE' || operation === 'DELETE' ? oldObject : constant(null),
    name,
    namespace,
    userInfo: input('userInfo', USER).as('map'),
    roles: input('roles', ROLES).as('map'),
    envelope: {
      // The API server names a Namespace as its own namespace, and a request that is made from a file does not.
      ...(isNamespace(row) && {
        namespace: choose(
          input('isOwnNamespace', { type: 'boolean' }).flag('true'),
          () => only(name),
          () => only(namespace),
        ),
      }),
      uid: read(input('uid', TEXT)),
      kind: kindField,
      requestKind: kindField,
      resource,
      requestResource: resource,
      subResource,
      requestSubResource: subResource,
      dryRun: read(input('dryRun', { type: 'boolean' })),
      options: read(newTerm({ kind: 'root', name: 'options' }, { schema: { type: 'object' } })),
    },
    lookups: new SymbolicLookups(catalog, namespace),
  };
}

/** Gives the `request` that policies read. */
export function admissionOf({
  operation,
  object,
  oldObject,
  name,
  namespace,
  userInfo,
  envelope,
}: UnknownRequest): Shape {
  const parts = Object.entries({ object, oldObject, name, namespace, userInfo }).map(([key, shape]) => [
    key,
    only(shape),
  ]);
  return mapOf({ ...Object.fromEntries(parts), ...envelope, operation: known(operation) });
}

/** Gives the object that a rule judges, which for a deletion is the old one. */
export function judged({ operation, object, oldObject }: UnknownRequest): Shape {
  return operation === 'DELETE' ? oldObject : object;
}

export function isForNamespace({ row }: UnknownRequest): boolean {
  return isNamespace(row);
}

export function labelsOf(resource: Cases, field: 'labels' | 'annotations' = 'labels'): Cases {
  return orElse(fieldAt(resource, 'metadata', field), known({}));
}

/** The engine judges the old object like this, to see whether a violation is an existing one. */
export function creationOfOldObject(request: UnknownRequest): UnknownRequest {
  const roles = constant({ roles: [], clusterRoles: [] });
  return {
    ...request,
    operation: 'CREATE',
    object: request.oldObject,
    oldObject: constant(null),
    userInfo: constant(UNKNOWN_USER),
    roles,
  };
}

/** Gives the same map with the value at a path changed. Where the path leads nowhere, the map stays as it is. */
function changeAt(map: Shape, [step, ...rest]: readonly string[], change: (value: Shape) => Shape): Shape {
  if (typeOf(map) !== 'map') return map;
  if (step === undefined) return change(map);
  return withFields(map, [[step, bind(fieldOf(map, step), (value) => only(changeAt(value, rest, change)))]]);
}

/** An autogen rule sees a Pod template with the name and the namespace of its workload. */
export function withCompleteTemplate(request: UnknownRequest): UnknownRequest {
  const path = podTemplatePath(request.row.kind) ?? ['spec', 'template'];
  const identity = [
    ['name', only(request.name)],
    ...(request.row.namespaced ? [['namespace', only(request.namespace)] as const] : []),
  ] as const;
  const complete = (workload: Shape): Shape =>
    changeAt(workload, path, (template) => {
      const metadata = bind(fieldOf(template, 'metadata'), (own) =>
        only(withFields(typeOf(own) === 'map' ? own : constant({}), identity)),
      );
      return withFields(template, [['metadata', metadata]]);
    });
  return { ...request, object: complete(request.object), oldObject: complete(request.oldObject) };
}
