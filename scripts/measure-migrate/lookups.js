// A values file gives a classic rule the result of a lookup. A CEL policy always makes the lookup, so it is given the
// resources and images that lead to that result.
import { gives, preimage } from './preimage.js';
import { builtinDiscovery, compileJmesPath, overlay, parseApiPath, parseApiVersion } from './product.js';
import { Unreplayable } from './unreplayable.js';

const VARIABLE = /\{\{\s*(.*?)\s*\}\}/g;

/** The spec of a context file. `variables` holds the rule's values, nested, and `request`. */
export function contextFor(rule, variables) {
  const context = { resources: [], images: [] };
  for (const { name, apiCall, configMap, imageRegistry } of valuesUnder('context', rule).flat()) {
    const source = apiCall ?? configMap ?? imageRegistry;
    if (!source || variables[name] === undefined) continue;
    const query = expansions(source.jmesPath ?? '@', variables)[0];
    const reply = preimage(query, variables[name]);
    const replies = imageRegistry
      ? expansions(imageRegistry.reference, variables).map((image) => addImage(context, image, reply))
      : expansions(apiCall?.urlPath ?? pathOf(configMap), variables).map((path) => addResources(context, path, reply));
    if (!replies.every((each) => query === '@' || gives(query, each, variables[name])))
      throw new Unreplayable(`nothing was found of which the query of ${name} gives its value in the values file`);
  }
  return context;
}

function pathOf({ namespace = 'default', name }) {
  return `/api/v1/namespaces/${namespace}/configmaps/${name}`;
}

function valuesUnder(key, tree) {
  if (typeof tree !== 'object' || tree === null) return [];
  return Object.entries(tree).flatMap(([name, value]) => (name === key ? [value] : valuesUnder(key, value)));
}

/** What a template can become. A field of a loop's element is taken to be any field of that name in the object. */
function expansions(template, variables) {
  const [, key] = /\{\{\s*element\.(\w+)\s*\}\}/.exec(template) ?? [];
  const elements = key ? valuesUnder(key, variables.request.object).map((value) => ({ [key]: value })) : [{}];
  const texts = elements.map((element) =>
    template.replaceAll(VARIABLE, (_, query) => {
      const value = compileJmesPath(`${query} || ''`).run({ ...variables, element }, {});
      return typeof value === 'string' ? value : JSON.stringify(value);
    }),
  );
  return [...new Set(texts)];
}

function addImage({ images }, image, reply) {
  const { configData: config, ...rest } = reply;
  images.push({ image, config, ...rest });
  return reply;
}

function addResources({ resources }, path, reply) {
  const { apiVersion, resource, namespace, name, selectors } = parseApiPath(path);
  const kind = builtinDiscovery().findResource({ ...parseApiVersion(apiVersion), resource })?.kind;
  const add = (fields, metadata) => {
    const selected = selectors
      .filter(({ operator }) => operator === '==')
      .reduce((item, term) => overlay(item, term.value, term.path), fields);
    const object = overlay({ apiVersion, kind, metadata }, selected, []);
    resources.push({ type: { apiVersion, resource }, object });
    return object;
  };
  if (name) return add(reply, { namespace, name });
  // The CLI cannot list a kind of which it holds nothing, and lists only the namespace that is asked for.
  add({}, { namespace: `not-${namespace}`, name: 'unlisted' });
  return { items: reply.items.map((item, at) => add(item, { namespace, name: `listed-${at}` })) };
}
