// The variables of a classic rule: the built-in ones, and its context entries.
import { parseResourcePath, type ResourcePath } from '../../kube/api-path.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { ClassicRule, ContextEntry } from '../../policy/types.ts';
import { parseTemplate } from '../../rules/classic/variables/syntax.ts';
import type { Json } from '../../values/json.ts';
import { once } from '../../values/once.ts';
import { totalCall } from '../logic/calls.ts';
import { all } from '../logic/formula.ts';
import { fieldOf, withFields } from '../logic/maps.ts';
import { naming, Unsupported, within } from '../logic/place.ts';
import { concatenate, equalTexts, escapeRegex, matchesRegex, partsOf } from '../logic/text.ts';
import type { Cases, Formula, Place, Probe, Shape } from '../logic/types.ts';
import {
  ABSENT,
  bind,
  bindAll,
  branch,
  choose,
  constant,
  ERROR,
  isConstant,
  known,
  literalOf,
  mapOf,
  memoize,
  NULL,
  only,
  orElse,
  read,
} from '../logic/value.ts';
import { PATH_STEP } from '../requests/facts.ts';
import { admissionOf, type UnknownRequest } from '../requests/request.ts';
import { imagesOf } from './images.ts';
import { type SymbolicContext, renderString, renderValue, withQuery } from './variables.ts';

const SERVICE_ACCOUNT = /^system:serviceaccount:([^:]*):([^:]*)/;

export function builtIns(
  request: UnknownRequest,
  rule: ClassicRule,
  place: Place,
  probe: Probe | undefined,
): SymbolicContext {
  const account = (group: 1 | 2): Cases =>
    bind(fieldOf(request.userInfo, 'username'), (username) => {
      const run = (name: string): string => SERVICE_ACCOUNT.exec(name)?.[group] ?? '';
      const equals = (text: string): Formula | undefined => {
        if (text === '' || text.includes(':')) return undefined;
        const regex = `^system:serviceaccount:${group === 1 ? `${escapeRegex(text)}:` : `[^:]*:${escapeRegex(text)}(?::|$)`}`;
        return matchesRegex(username, regex, [
          `system:serviceaccount:${group === 1 ? `${text}:app` : `default:${text}`}`,
        ]);
      };
      return only(
        totalCall(
          'string',
          {
            name: `service account ${group}`,
            run,
            place: naming(place, 'the name of a service account'),
            hints: { equals },
          },
          [username],
        ),
      );
    });
  const variables: Record<string, () => Cases> = {
    request: () =>
      only(
        withFields(
          admissionOf(request),
          ['roles', 'clusterRoles'].map((name) => [name, fieldOf(request.roles, name)]),
        ),
      ),
    serviceAccountNamespace: () => account(1),
    serviceAccountName: () => account(2),
    images: () => imagesOf(request, rule, place),
  };
  return {
    request,
    probe,
    variable: memoize((name) => (Object.hasOwn(variables, name) ? variables[name]?.() : undefined) ?? ABSENT),
  };
}

export function withVariable(context: SymbolicContext, name: string, load: () => Cases): SymbolicContext {
  const value = once(load);
  return { ...context, variable: (wanted) => (wanted === name ? value() : context.variable(wanted)) };
}

/** An entry is translated when it is first read, and sees only the entries before it. */
export function withEntries(
  outer: SymbolicContext,
  entries: readonly ContextEntry[] = [],
  place: Place,
  confinedTo?: string,
): SymbolicContext {
  return entries.reduce(
    (context, entry, index) =>
      withVariable(context, entry.name, () => {
        const at = within(place, 'context', index);
        if (entry.variable) return computed(entry.variable, context, within(at, 'variable'));
        if (confinedTo !== undefined) throw new Unsupported(at, 'a lookup in a namespaced policy');
        return branch(lookUp(entry, context, at), (shape) =>
          shape.kind === 'error' || shape.kind === 'absent' ? ERROR : only(shape),
        );
      }),
    outer,
  );
}

function computed(
  { value, jmesPath, default: fallback }: NonNullable<ContextEntry['variable']>,
  context: SymbolicContext,
  place: Place,
): Cases {
  const otherwise = once(() => (fallback == null ? NULL : renderValue(fallback, context, within(place, 'default'))));
  const settle = (result: Cases): Cases => {
    const filled = branch(result, (shape) =>
      isConstant(shape, null) || (shape.kind === 'error' && fallback != null) ? otherwise() : only(shape),
    );
    return bind(filled, (shape) => (isConstant(shape, null) ? ERROR : only(shape)));
  };
  return bind(value == null ? ABSENT : renderValue(value, context, within(place, 'value')), (data) => {
    if (!jmesPath) return settle(only(data));
    return withQuery(parseTemplate(jmesPath), context, within(place, 'jmesPath'), (query) =>
      settle(query(data.kind === 'absent' ? context.variable : data)),
    );
  });
}

function lookUp(
  { configMap, apiCall, globalReference, imageRegistry }: ContextEntry,
  context: SymbolicContext,
  place: Place,
): Cases {
  const { lookups } = context.request;
  const text = (source = ''): Cases => renderString(source, context, place);
  const project = (jmesPath: string | undefined, data: Shape): Cases =>
    jmesPath ? withQuery(parseTemplate(jmesPath), context, place, (query) => query(data)) : only(data);
  if (configMap) {
    const namespace = bind(text(configMap.namespace), (name) =>
      choose(
        equalTexts(name, constant('')),
        () => known('default'),
        () => only(name),
      ),
    );
    const row = lookups.rowOf('v1', { kind: 'ConfigMap' });
    return bindAll([text(configMap.name), namespace], ([name, where]) =>
      bind(orElse(row ? lookups.get(row, where as Shape, name as Shape) : ABSENT, ERROR), (found) =>
        only(mapOf({ data: orElse(fieldOf(found, 'data'), NULL), metadata: fieldOf(found, 'metadata') })),
      ),
    );
  }
  if (globalReference) {
    return bind(
      bind(text(globalReference.name), (name) => lookups.other('globalContext', [name])),
      (data) => project(globalReference.jmesPath, data),
    );
  }
  if (imageRegistry) {
    return bind(
      bind(text(imageRegistry.reference), (name) => read(lookups.image(name))),
      (data) => project(imageRegistry.jmesPath, data),
    );
  }
  const { method = 'GET', service, urlPath, data = [], jmesPath, default: fallback } = apiCall ?? {};
  const pairs = (list: readonly { key: string; value: Json }[]): Cases =>
    renderValue(Object.fromEntries(list.map(({ key, value }) => [key, value])), context, place);
  const replies = bindAll(
    [pairs(data), text(service ? service.url : urlPath), pairs(service?.headers ?? [])],
    (parts) => {
      const [fields, target, headers] = parts as [Shape, Shape, Shape];
      const body = method === 'POST' ? fields : constant(null);
      if (service) return lookups.other('http', [constant(method), target, headers, body]);
      const unparsed = (): Cases => lookups.other('apiCall', [constant(method), target, body]);
      return method === 'GET' ? readPath(target, context.request, place, unparsed) : unparsed();
    },
  );
  return bind(replies, (reply) =>
    reply.kind !== 'absent' ? project(jmesPath, reply) : fallback == null ? ERROR : known(fallback),
  );
}

/** A query, an escape or a variable in the resource's type could make the path address something else than it shows. */
function plainAddress(path: string): ResourcePath | undefined {
  const address = /[?#%]/.test(path) ? undefined : parseResourcePath(path);
  const isPlain =
    address && /^[a-z\d.-]*$/.test(address.group) && /^[a-z\d]+$/.test(address.version + address.resource);
  return isPlain ? address : undefined;
}

/** A path that names a resource or a list is the same lookup as CEL's `resource.Get` or `resource.List`. */
function readPath(path: Shape, { lookups }: UnknownRequest, place: Place, unparsed: () => Cases): Cases {
  const parts = partsOf(path);
  const spelt = parts.map((part, at) => literalOf(part) ?? `\uE000${at}\uE001`).join('');
  const address = plainAddress(spelt);
  const row = address && lookups.rowOf(formatApiVersion(address), { resource: address.resource });
  if (!row) return unparsed();
  const { namespace = '', name } = address;
  const fill = (step: string): Shape =>
    concatenate(
      step.split(/\uE000(\d+)\uE001/).map((part, at) => (at % 2 ? (parts[Number(part)] as Shape) : constant(part))),
      place,
    );
  const isPlain = all(parts.filter(({ kind }) => kind !== 'constant').map((part) => matchesRegex(part, PATH_STEP)));
  return choose(
    isPlain,
    () => (name ? lookups.get(row, fill(namespace), fill(name)) : lookups.list(row, fill(namespace))),
    unparsed,
  );
}
