// Makes requests from example resources by random edits, with no help from the solver. The edits use the policies' own
// words, and stay within what a proof assumes.
import { partsOf } from './random.js';

const COMMON = ['', 'a', '*', '0', '1', '80', '100m', '1Gi', '5s', 'true', 'false', 'nginx:latest', 'a/b:1'];
const ANY_TYPE = ['string', 'string', 'integer', 'boolean', 'object', 'object', 'array', 'number'];

function vocabularyOf(policies) {
  const texts = policies
    .flatMap(({ spec }) => [...partsOf(spec)])
    .filter(({ key }) => !String(key).startsWith('message'))
    .flatMap(({ key, value }) => [key, value])
    .filter((each) => typeof each !== 'object')
    .map(String);
  const words = texts.flatMap((text) => [...(text.match(/[\w./:*?-]+/g) ?? []), ...(text.match(/\w+/g) ?? [])]);
  const numbers = words
    .filter((word) => /^\d{1,9}$/.test(word))
    .flatMap((word) => [-1, 0, 1].map((step) => Number(word) + step));
  return { names: new Set(words), words: [...new Set(words)], numbers: [0, 1, 2, ...numbers] };
}

/** `product` holds the parts of Thyra that are needed, and `seeds` are the resources to start from. */
export function fuzzer(product, policies, seeds, random, magic) {
  const { allowedTypes, fieldSchema, parseQuantity, requiredFields } = product;
  const { names, words, numbers } = vocabularyOf(policies);
  const quantities = [...words, ...COMMON].filter((word) => parseQuantity(word));
  let cluster;
  const text = () => {
    const roll = random.next();
    if (magic && roll < 0.25) return magic;
    return roll > 0.8 ? random.pick(COMMON) : random.pick(words).replace(/[*?]/g, () => random.pick(['', 'a', '1']));
  };

  function generate(schema, depth) {
    if (schema?.enum) return random.pick(schema.enum);
    const type = random.pick(
      schema && allowedTypes(schema).length > 0 ? allowedTypes(schema) : depth > 4 ? ['string'] : ANY_TYPE,
    );
    if (type === 'boolean') return random.next() < 0.5;
    if (type === 'integer' || type === 'number')
      return random.pick(numbers) + (type === 'number' && random.next() < 0.3 ? 0.5 : 0);
    if (type === 'string') return schema?.title === 'Quantity' ? random.pick(quantities) : text();
    if (type === 'array')
      return Array.from({ length: random.pick([0, 1, 1, 2]) }, () => generate(schema?.items, depth + 1));
    const known = Object.keys(schema?.properties ?? {}).filter(
      (name) => names.has(name) && depth < 9 && random.next() < 0.6,
    );
    const keys = [
      ...requiredFields(schema),
      ...known,
      ...(schema?.properties || random.next() < 0.2 ? [] : [newKey()]),
    ];
    return Object.fromEntries(keys.map((key) => [key, generate(fieldSchema(schema, key), depth + 1)]));
  }

  function newKey() {
    return (magic && random.next() < 0.2 ? 'planted' : random.pick(words).replace(/[*?]/g, 'a')) || 'a';
  }

  function edit(resource, schema) {
    const parts = [...partsOf(resource)].filter(({ path }) => !['apiVersion', 'kind'].includes(path[0]));
    if (parts.length === 0) return;
    const relevant = parts.filter(({ path }) => path.slice(-2).some((step) => names.has(step) || step === 'metadata'));
    const { holder, key, value, path } = random.pick(relevant.length > 0 && random.next() < 0.9 ? relevant : parts);
    const own = path.reduce(
      (outer, step) => (typeof step === 'number' ? outer?.items : fieldSchema(outer, step)),
      schema,
    );
    const roll = random.next();
    if (roll < 0.15 && Array.isArray(holder)) holder.splice(key, 1);
    else if (roll < 0.15) delete holder[key];
    else if (Array.isArray(value) && roll < 0.6) value.push(generate(own?.items, path.length));
    else if (value?.constructor === Object && roll < 0.9) {
      const name =
        random.pick(Object.keys(own?.properties ?? {}).filter((each) => names.has(each) || each === 'labels')) ??
        (own?.properties ? undefined : newKey());
      if (name) value[name] = generate(fieldSchema(own, name), path.length);
    } else holder[key] = generate(own, path.length);
  }

  /** Whether a resource is one that a proof speaks of. */
  function fits(value, schema, key, parentKey) {
    if (value === null) return !schema;
    if (schema && !product.allowsType(schema, product.typeOf(value))) return false;
    if (typeof value === 'string') {
      if (schema?.enum && !schema.enum.includes(value)) return false;
      return schema?.title === 'Quantity'
        ? Boolean(parseQuantity(value))
        : !(parentKey === 'labels' && /[*?]/.test(value));
    }
    const [id] = schema?.['x-kubernetes-list-map-keys'] ?? [];
    if (id === 'name' && new Set(value.map((item) => item?.name)).size < value.length) return false;
    if (Array.isArray(value)) return value.every((item) => fits(item, schema?.items));
    if (typeof value !== 'object') return true;
    if (
      requiredFields(schema).some((name) => value[name] === undefined) ||
      (schema?.title === 'PodSpec' && value.containers.length === 0)
    )
      return false;
    return Object.entries(value).every(([name, member]) => {
      const own = fieldSchema(schema, name);
      if (product.holdsName(`${schema?.title}.${name}`) && /[*?|&<>]/.test(member)) return false;
      return (
        (own || !schema || !product.isClosed(schema)) &&
        !(/^(?:labels|annotations)$/.test(key) && /[*?]/.test(name)) &&
        fits(member, own, name, key)
      );
    });
  }

  function resourceFor(row, catalog, edits, given) {
    const body = row.bodyKind ?? row;
    const schema = catalog.schemaOf(body);
    const apiVersion = [body.group, body.version].filter(Boolean).join('/');
    const seed = given ?? random.pick(seeds.filter(({ kind }) => kind === body.kind));
    for (let attempt = 0; attempt < 4; attempt++) {
      const start = seed && attempt < 3 ? structuredClone(seed) : generate(schema, 0);
      const resource = {
        ...start,
        apiVersion,
        kind: body.kind,
        metadata: { name: 'example', namespace: 'default', ...start.metadata },
      };
      for (let count = 0; count < edits; count++) edit(resource, schema);
      const { name, namespace } = resource.metadata ?? {};
      if (![name, namespace].every((each) => typeof each === 'string' && /^[\w.:-]+$/.test(each))) continue;
      if (!row.namespaced) delete resource.metadata.namespace;
      const { metadata: _, ...bare } = resource;
      if (fits(body.kind.endsWith('Options') ? bare : resource, schema)) return resource;
    }
    return undefined;
  }

  /** An example of the given type. If a seed is named, the example holds it as it stands. */
  return ({ row, operation }, catalog, seed) => {
    const edits = seed ? 0 : random.pick([1, 1, 2, 3, 6]);
    const resource = resourceFor(row, catalog, edits, seed);
    if (!resource) return undefined;
    const { metadata, ...bare } = resource;
    const other = operation === 'UPDATE' && random.next() < 0.7 && resourceFor(row, catalog, edits);
    const identity = { name: metadata.name, ...(row.namespaced && { namespace: metadata.namespace }) };
    const old = other ? { ...other, metadata: { ...other.metadata, ...identity } } : resource;
    const { group, version, kind } = row.bodyKind ?? row;
    const path = { group: row.group, version: row.version, resource: row.resource };
    const admission = {
      uid: '',
      kind: { group, version, kind },
      requestKind: { group, version, kind },
      resource: path,
      requestResource: path,
      ...(row.subresource && { subResource: row.subresource, requestSubResource: row.subresource }),
      namespace: '',
      ...identity,
      operation,
      userInfo: { username: text() || 'alice', groups: [text()] },
      object: operation === 'DELETE' ? null : operation === 'CONNECT' ? bare : resource,
      oldObject: operation === 'UPDATE' || operation === 'DELETE' ? old : null,
      dryRun: false,
    };
    cluster ??= seeds.filter((each) => each.metadata?.name && fits(each, catalog.schemaOf(product.kindOf(each))));
    const resources = cluster.filter((each) => each.kind !== kind);
    return {
      admission,
      roles: { roles: [], clusterRoles: [text()] },
      resources: random.next() < 0.5 ? resources : [],
      answers: [],
      rows: [],
    };
  };
}
