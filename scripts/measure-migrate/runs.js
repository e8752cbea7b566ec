import { STAND_IN, Unreplayable, withField, withKind, withLookedUpKind, withOperation } from './edits.js';
import { callsService, verifiesImages } from './kyverno.js';
import { contextFor } from './lookups.js';
import { builtinDiscovery, overlay, parseApiVersion, resourceValues, ruleValues, splitDottedKey } from './product.js';

/** The calls of the CLI that put a recorded case to the converted policies. Resources share one where they can. */
export function runsFor(policy, { translations, resources: written }, { resources, values, verdicts }) {
  if (written.some((each) => callsService(each) || verifiesImages(each)))
    throw new Unreplayable('the CLI would call a service or a registry');
  const { name } = policy.metadata;
  // Rules that became one policy cannot be run apart.
  const isJoined = new Set(translations.map((each) => each.resources[0])).size < translations.length;
  const hasRuleValues =
    !isJoined && translations.some(({ rules }) => rules.some((rule) => isFilled(ruleValues(values, name, rule))));
  const runs = new Map();
  for (const group of hasRuleValues ? translations.map((each) => [each]) : [translations]) {
    const names = group.flatMap(({ rules }) => rules);
    const rules = policy.spec.rules.filter((rule) => names.includes(rule.name));
    const policies = [...new Set(group.flatMap((each) => each.resources))];
    for (const resource of resources) {
      const isOwn = (row) =>
        names.includes(row.rule) && row.kind === resource.kind && row.name === resource.metadata.name;
      const given = {
        ...resourceValues(values, name, resource.metadata.name),
        ...ruleValues(values, name, verdicts.find(isOwn)?.rule ?? names[0]),
      };
      const { sent, ...run } = stage(policies, rules, resource, given);
      const key = JSON.stringify(run);
      runs.set(key, { ...run, resources: [...(runs.get(key)?.resources ?? []), sent] });
    }
  }
  const { namespaces, namespaceSelector } = values;
  return [...runs.values()].map((run) => ({ ...run, values: { namespaces, namespaceSelector } }));
}

const isFilled = (map) => Object.keys(map).length > 0;

function stage(written, rules, resource, given) {
  const usual = { operation: 'CREATE', namespace: resource.metadata.namespace || 'default', object: resource };
  const variables = Object.entries(given).reduce((all, [key, value]) => overlay(all, value, splitDottedKey(key)), {
    request: usual,
  });
  const { operation, namespace, object, ...others } = variables.request;
  if (isFilled(others)) throw new Unreplayable(`the CLI cannot set request.${Object.keys(others)[0]} for a CEL policy`);
  const { apiVersion, kind } = resource;
  const standsFor = builtinDiscovery().findKind({ ...parseApiVersion(apiVersion), kind })
    ? undefined
    : { apiVersion, kind };
  const { resources, images } = contextFor(rules, { 'request.namespace': namespace, ...given }, object);
  const custom = resources.filter(({ isCustom }) => isCustom);
  const edits = {
    'an update': (policies) => (operation === usual.operation ? policies : withOperation(policies, operation)),
    "the request's namespace": (policies) =>
      namespace === usual.namespace ? policies : withField(policies, 'request.namespace', namespace),
    'a kind that the CLI lacks': (policies) =>
      custom.map(({ type }) => type).reduce(withLookedUpKind, standsFor ? withKind(policies, standsFor) : policies),
  };
  let policies = written;
  const editedFor = [];
  for (const [reason, edit] of Object.entries(edits)) {
    const edited = edit(policies);
    if (JSON.stringify(edited) !== JSON.stringify(policies)) editedFor.push(reason);
    policies = edited;
  }
  const { serviceAccountName, serviceAccountNamespace = 'default' } = variables;
  return {
    policies,
    editedFor,
    standsFor,
    sent: standsFor ? { ...object, ...STAND_IN } : object,
    context:
      resources.length + images.length > 0
        ? {
            images,
            resources: resources.map((each) => (custom.includes(each) ? { ...each.object, ...STAND_IN } : each.object)),
          }
        : undefined,
    username: serviceAccountName && `system:serviceaccount:${serviceAccountNamespace}:${serviceAccountName}`,
  };
}
