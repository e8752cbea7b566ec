import { InputShape } from '../value/shape.ts';
import { derivedSignatures } from './signatures.ts';
import { Discovery } from '../../kube/discovery.ts';
import { formatApiVersion, parseApiVersion, type Resource } from '../../kube/resource.ts';
import { guessPlural } from '../../kube/plural.ts';
import { compileSelector } from '../../kube/selector.ts';
import { noPorts } from '../../runtime/no-ports.ts';
import type { Ports } from '../../runtime/ports.ts';
import { EvaluationError } from '../../values/errors.ts';
import { type JsonObject, valueAt } from '../../values/json.ts';
import { parseApiPath } from '../rule/api-path.ts';
import type { Environment } from '../rule/environment.ts';
import { type Chooser, deriveObject } from './derive.ts';

const NOW = Date.UTC(2027, 0, 15, 14, 30);
const SIGNED = new InputShape();
const discoveries = new WeakMap<Environment['readings'], Discovery>();

/** Answers lookups from `samples`, and makes up the rest with `choose`. Old and new get the same answers. */
export function derivedPorts(env: Environment, choose: Chooser, samples: readonly Resource[]): Ports {
  const discovery = discoveryOf(env);
  const replies = new Map<string, JsonObject>();
  const reply = (key: string, variant = ''): JsonObject => {
    const shape =
      key === 'v1 namespaces' && !env.readings.lookups.has(key)
        ? env.readings.namespace
        : env.readings.lookups.get(key);
    const made = replies.get(key + variant) ?? (shape ? deriveObject(shape, choose) : {});
    replies.set(key + variant, made);
    return made;
  };
  const find = (
    apiVersion: string,
    kind: string,
    namespace: string | undefined,
    names: readonly (string | undefined)[],
  ): Resource[] => {
    const row = discovery.findKind({ ...(apiVersion ? parseApiVersion(apiVersion) : {}), kind });
    const given = samples.filter(
      (each) => each.kind === kind && (!namespace || (each.metadata?.namespace ?? 'default') === namespace),
    );
    const wanted = given.filter(({ metadata }) => names.includes(undefined) || names.includes(metadata?.name));
    if (wanted.length > 0 || !row) return wanted;
    return names.map((name, at) => {
      const made: Resource = reply(`${formatApiVersion(row)} ${row.resource}`, name ?? String(at));
      const place = row.namespaced && { namespace: namespace || made.metadata?.namespace || 'a' };
      return {
        ...made,
        apiVersion: formatApiVersion(row),
        kind,
        metadata: { ...made.metadata, name: name ?? (made.metadata?.name || `made-${at}`), ...place },
      };
    });
  };
  const some = [undefined, undefined];
  return {
    ...noPorts,
    now: () => NOW,
    random: () => 0.5,
    discovery: () => discovery,
    getResource: ({ apiVersion, kind, namespace, name }) => find(apiVersion, kind, namespace, [name])[0],
    listResources: ({ apiVersion, kind, namespace, selector }) =>
      find(apiVersion, kind, namespace, some).filter(({ metadata }) => compileSelector(selector)(metadata?.labels)),
    apiCall({ method, path }) {
      if (method === 'POST') return reply('post');
      const address = parseApiPath(path);
      const row =
        address && discovery.findResource({ ...parseApiVersion(address.apiVersion), resource: address.resource });
      if (!row || path.endsWith('/')) throw new EvaluationError(`${path} was not found`);
      const found = find(address.apiVersion, row.kind, address.namespace, address.name ? [address.name] : some);
      const isSelected = (item: Resource): boolean =>
        address.selectors.every(
          ({ path: steps, operator, value }) => ((valueAt(item, steps) ?? '') === value) === (operator === '=='),
        );
      return address.name ? (found[0] ?? null) : { items: found.filter(isSelected) };
    },
    http: () => ({ status: 200, body: reply('http') }),
    globalContext: () => reply('global'),
    images: {
      ...noPorts.images,
      data: ({ reference }) => reply('image', reference),
      signatures: derivedSignatures(
        () => choose(SIGNED, 2) === 0,
        () => reply('predicate'),
      ),
    },
  };
}

/** Extends the catalog with a made-up kind for each resource that the rule looks up and nothing describes. */
function discoveryOf({ readings, catalog: { discovery }, matched }: Environment): Discovery {
  const known = discoveries.get(readings);
  if (known) return known;
  const rows = [...readings.lookups.keys()].flatMap((key) => {
    const [apiVersion = '', resource] = key.split(' ');
    const type = { ...parseApiVersion(apiVersion), resource: resource ?? '' };
    const kind =
      readings.kinds.get(key) ??
      matched.find((each) => guessPlural(each.kind) === resource)?.kind ??
      `Kind of ${resource}`;
    return !resource || discovery.findResource(type) ? [] : [{ ...type, kind, namespaced: true, verbs: [] }];
  });
  const extended = rows.length > 0 ? new Discovery([...discovery.resources, ...rows]) : discovery;
  discoveries.set(readings, extended);
  return extended;
}
