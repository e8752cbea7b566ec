// The admission request and its objects, as the classic language sees them.
import { REQUEST_ADDRESS_FIELDS, USER_INFO_FIELDS } from '../../kube/admission-schema.ts';
import { builtinSchema, objectMetaSchema } from '../../kube/builtin.ts';
import type { Operation } from '../../kube/admission.ts';
import type { Schema } from '../../kube/openapi.ts';
import { podTemplatePath } from '../../kube/pod-controllers.ts';
import { isNamespace } from '../../kube/resource.ts';
import { UNKNOWN_USER } from '../../runtime/scoped-client.ts';
import { binary, choose, isFalse, isTrue, not, TRUE } from '../cel/logic.ts';
import { call, type Cel, literal, method, name, named, select } from '../cel/tree.ts';
import { commonSchema } from '../match/kinds.ts';
import { refuse } from '../refusal.ts';
import {
  BOOLEAN,
  computed,
  constant,
  field,
  NULL,
  orElse,
  STRING,
  asPresent,
  type TranslatedValue,
} from '../value/value.ts';
import type { Environment } from './environment.ts';

/** The fields of `request` that a CEL policy can read as they are. `requestOf` works out the others. */
export const REQUEST: Schema = {
  type: 'object',
  required: ['kind', 'resource', 'userInfo'],
  properties: {
    ...REQUEST_ADDRESS_FIELDS,
    dryRun: BOOLEAN,
    userInfo: { type: 'object', properties: USER_INFO_FIELDS },
  },
};

export function podSchema(): Schema {
  return { ...builtinSchema({ group: '', version: 'v1', kind: 'Pod' }), required: ['spec'] };
}

/** Reads the object. `judged` is the old one on a deletion. `plain` avoids a variable, for use in match conditions. */
export function objectOf(env: Environment, which: 'object' | 'oldObject' | 'judged', plain = false): TranslatedValue {
  if (env.asOld && which === 'oldObject') return NULL;
  const lacking: Record<typeof which, Operation[]> = {
    object: ['DELETE'],
    oldObject: ['CREATE', 'CONNECT'],
    judged: [],
  };
  const having = env.operations.filter((operation) => !lacking[which].includes(operation));
  if (having.length === 0) return NULL;
  const root = rootOf(env, which);
  // The API server checks `object` against the schema of each kind, where a classic rule expects no more than JSON.
  const get = named(env.inTarget ? 'trigger' : 'resource', isTypeChecked(env) && !plain ? call('dyn', root) : root);
  const present = having.length === env.operations.length ? TRUE : binary(root, '!=', literal(null));
  return {
    get: plain ? root : get,
    present,
    nullable: !isTrue(present),
    isBelowNull: not(present),
    schema: commonSchema(env.matched, env.catalog),
    shapes: [env.readings.object],
    hasFreeName: env.matched.some(({ group, kind }) => group === 'rbac.authorization.k8s.io' || kind === '*'),
  };
}

function isTypeChecked({ target, isMutation }: Environment): boolean {
  return target === 'native' && !isMutation;
}

function kindOf({ fromObject }: Environment): Cel {
  return fromObject ? select(name('object'), 'kind') : select(select(name('request'), 'kind'), 'kind');
}

function rootOf({ asOld, operations, inTarget }: Environment, which: 'object' | 'oldObject' | 'judged'): Cel {
  // While a target is changed, `object` is that target, and the request still holds the trigger.
  const root = (key: string): Cel => (inTarget ? select(name('request'), key) : name(key));
  const [object, oldObject] = [root('object'), root('oldObject')];
  if (asOld || which === 'oldObject') return oldObject;
  if (which === 'object' || !operations.includes('DELETE')) return object;
  return operations.length === 1 ? oldObject : choose(binary(object, '!=', literal(null)), object, oldObject);
}

/** Gives the Pod itself, or the template of a controller. */
export function podOf(env: Environment, which: 'object' | 'oldObject' | 'judged'): TranslatedValue {
  const whole = objectOf(env, which, true);
  if (isFalse(whole.present)) return NULL;
  const root = isTypeChecked(env) ? call('dyn', whole.get) : named('resource', whole.get);
  const get = named(
    'pod',
    byTemplate(env, (path) => path.reduce<Cel>((parent, key) => select(parent, key), root)),
  );
  const pod = { ...whole, get, schema: podSchema(), shapes: [env.readings.pod] };
  if (!env.autogen) return pod;
  // The classic engine shows a template as its Pods will be: with metadata, and with the workload's name and namespace.
  const stored = field(asPresent(pod), 'metadata');
  const metadata: TranslatedValue = {
    ...orElse(stored, {}),
    stored,
    fields: (key) => field(key === 'name' || key === 'namespace' ? field(asPresent(whole), 'metadata') : stored, key),
  };
  return { ...pod, fields: (key) => (key === 'metadata' ? metadata : undefined) };
}

/** Builds an expression that branches on the request's kind, with one branch for each place of a Pod template. */
export function byTemplate(env: Environment, at: (path: readonly string[]) => Cel): Cel {
  const { matched } = env;
  const kinds = [...new Set(matched.map(({ kind }) => kind))];
  const pathOf = (kind: string): string => (podTemplatePath(kind) ?? ['spec', 'template']).join('.');
  const groups = [...new Set(kinds.map(pathOf))].map((path) => ({
    path,
    kinds: kinds.filter((kind) => pathOf(kind) === path),
  }));
  const [last, ...others] = groups.toSorted((left, right) => right.kinds.length - left.kinds.length);
  const each = (path = ''): Cel => at(path.split('.').filter(Boolean));
  const kind = kindOf(env);
  return others.reduce(
    (rest, group) => choose(binary(kind, 'in', literal(group.kinds)), each(group.path), rest),
    each(last?.path),
  );
}

/** Returns the value that patterns and patches apply to. */
export function subjectOf(env: Environment, which: 'object' | 'judged' = 'judged'): TranslatedValue {
  return env.autogen ? podOf(env, which) : objectOf(env, which);
}

export function operationOf({ operations, asOld }: Environment): TranslatedValue {
  const [first] = operations;
  if (asOld) return constant('CREATE');
  if (first && operations.length === 1) return constant(first);
  return { ...computed(select(name('request'), 'operation'), STRING), choices: operations, isRestricted: true };
}

/** Returns `request`, with extra fields such as `objectPod` to which autogen redirects an expression. */
export function requestOf(env: Environment): TranslatedValue {
  const plain: TranslatedValue = { ...computed(name('request'), REQUEST), shapes: [env.readings.request] };
  const fields = (key: string): TranslatedValue | undefined => {
    if (key === 'object' || key === 'oldObject' || key === 'judged') return objectOf(env, key);
    if (key.endsWith('Pod')) return podOf(env, key.slice(0, -'Pod'.length) as 'object');
    if (key === 'operation') return operationOf(env);
    if (key === 'userInfo') return env.asOld ? constant(UNKNOWN_USER) : userOf(field(plain, key));
    if (key === 'namespace' || key === 'name') {
      const stored = field(field(objectOf({ ...env, operations: ['CREATE'] }, 'object', true), 'metadata'), key);
      const read = field(env.fromObject ? field(objectOf(env, 'judged', true), 'metadata') : plain, key);
      const value = { ...read, isRestricted: stored.isRestricted };
      return key === 'namespace' && env.matched.every(({ row }) => row?.namespaced)
        ? asPresent(value)
        : orElse(value, '');
    }
    if (key === 'options') return { ...field(plain, key), schema: undefined };
    return REQUEST.properties?.[key] ? undefined : refuse(`request.${key}, which CEL policies are not given`);
  };
  return { ...plain, fields };
}

/** Where no user is known, as in a test, a classic rule finds no groups and a CEL policy finds an empty list. */
function userOf(user: TranslatedValue): TranslatedValue {
  const groups = field(user, 'groups');
  const present = binary(call('size', orElse(groups, []).get), '>', literal(0));
  return { ...user, fields: (key) => (key === 'groups' ? { ...groups, present } : undefined) };
}

export function isAboutNamespace(env: Environment): Cel {
  const { matched } = env;
  if (!matched.some((each) => isNamespace(each) || each.kind === '*')) return literal(false);
  return matched.every(isNamespace) ? TRUE : binary(kindOf(env), '==', literal('Namespace'));
}

export function nameOf(env: Environment): Cel {
  const metadata = field(objectOf(env, 'judged', true), 'metadata');
  const [written, generated] = [field(metadata, 'name'), field(metadata, 'generateName')];
  generated.shapes?.forEach((shape) => shape.add(['generated-']));
  if (!isTrue(metadata.present)) return field(requestOf(env), 'name').get;
  if (env.matched.every(isNamespace) || !written.optional) return written.get;
  return method(written.optional, 'orValue', orElse(generated, '').get);
}

export function namespaceOf(env: Environment): Cel {
  const name = field(field(objectOf(env, 'judged', true), 'metadata'), 'name');
  return choose(isAboutNamespace(env), name.get, field(requestOf(env), 'namespace').get);
}

export function namespaceLabels(env: Environment): TranslatedValue {
  const schema: Schema = { type: 'object', properties: { metadata: objectMetaSchema() }, required: ['metadata'] };
  const present = env.matched.every(({ row }) => row?.namespaced)
    ? TRUE
    : binary(call('dyn', name('namespaceObject')), '!=', literal(null));
  return field(
    field({ get: name('namespaceObject'), present, schema, shapes: [env.readings.namespace] }, 'metadata'),
    'labels',
  );
}

/** `serviceAccountNamespace` is part 2 of the user's name, and `serviceAccountName` part 3. */
export function serviceAccountPart(env: Environment, part: 2 | 3): TranslatedValue {
  if (env.asOld) return constant('');
  const user = orElse(field(field(requestOf(env), 'userInfo'), 'username'), '');
  user.shapes?.forEach((shape) => shape.add(['system:serviceaccount:a:b', 'system:serviceaccount:b:a']));
  const isAccount = method(user.get, 'startsWith', literal('system:serviceaccount:'));
  const get = choose(isAccount, select(method(user.get, 'split', literal(':')), literal(part)), literal(''));
  const hint = part === 2 ? 'serviceAccountNamespace' : 'serviceAccountName';
  return { ...computed(named(hint, get), STRING), isRestricted: true };
}
