// Turns Kyverno's `config` values, or its ConfigMap, into the `settings` of Thyra's chart.
import { defaultSettings } from '../../controllers/settings/settings.ts';
import { NAMESPACE_LABEL } from '../../kube/resource.ts';
import { objectAt, objectsAt, type Json, type JsonObject } from '../../values/json.ts';
import { parseJson } from '../../values/json/text.ts';
import type { ValuesReader } from './reader.ts';

const LISTS = ['excludeGroups', 'excludeUsernames', 'excludeRoles', 'excludeClusterRoles'];
const AS_WRITTEN = [
  'defaultRegistry',
  'enableDefaultRegistryMutation',
  'generateSuccessEvents',
  'successEventActions',
  'webhooks',
  'webhookAnnotations',
  'webhookLabels',
  'matchConditions',
];

/** Gives the keys that the values set. */
export function settingsFromValues(values: ValuesReader, namespace: string): JsonObject {
  const settings: JsonObject = {};
  for (const key of AS_WRITTEN) {
    const value = values.take(`config.${key}`);
    if (value !== undefined) settings[key] = value;
  }
  for (const key of LISTS) {
    const list = values.list(`config.${key}`);
    if (list.length > 0 || values.has(`config.${key}`)) settings[key] = list.join();
  }
  // Helm merges a `webhooks` that names no namespaces with the default one, which leaves out kube-system.
  if (settings.webhooks) {
    const defaults = objectAt(parseJson(defaultSettings(namespace).webhooks), 'namespaceSelector');
    const [given] = [settings.webhooks].flat();
    settings.webhooks = {
      ...objectAt(given),
      namespaceSelector: { ...defaults, ...objectAt(given, 'namespaceSelector') },
    };
  }
  const filters = filtersFrom(values, namespace);
  return filters ? { ...settings, resourceFilters: filters.join(' ') } : settings;
}

function filtersFrom(values: ValuesReader, namespace: string): string[] | undefined {
  const list = (suffix: string): string[] => values.list(`config.resourceFilters${suffix}`).map(String);
  const [given, dropped, droppedNamespaces] = [list(''), list('Exclude'), list('ExcludeNamespaces')];
  const added = [...list('Include'), ...list('IncludeNamespaces').map((name) => `[*/*,${name},*]`)];
  // The chart writes no filter at all for an empty list, not even those that are added to it.
  if (given.length === 0 && values.has('config.resourceFilters')) return [];
  if ([given, dropped, droppedNamespaces, added].flat().length === 0) return undefined;
  const kept = (given.length > 0 ? given : defaultSettings(namespace).resourceFilters.split(' ')).filter(
    (filter) => !dropped.includes(filter) && !droppedNamespaces.some((name) => filter.includes(`,${name},`)),
  );
  // The chart fills in templates, which name Kyverno's own objects.
  return [...kept, ...added].filter((filter) => !filter.includes('{{'));
}

/** A key that Kyverno's ConfigMap lacks is empty there, and would have a default under Thyra. */
export function settingsFromConfigMap(data: Record<string, string>): JsonObject {
  const given = [...LISTS, ...AS_WRITTEN, 'resourceFilters'].flatMap((key) => (data[key] ? [[key, data[key]]] : []));
  return { excludeGroups: '', resourceFilters: '', webhooks: '{}', ...Object.fromEntries(given) };
}

/** Thyra's own namespace and Leases must bypass it, or a dead server could keep itself from starting. */
export function withOwnBypass(settings: JsonObject, namespace: string): JsonObject {
  const result = { ...settings };
  if (typeof settings.resourceFilters === 'string') {
    const others = (settings.resourceFilters.match(/\[[^[\]]*\]/g) ?? []).filter(
      (each) => !each.includes(`,${namespace},`),
    );
    result.resourceFilters = [...new Set([`[*/*,${namespace},*]`, '[Lease,*,*]', ...others])].join(' ');
  }
  if (settings.webhooks) {
    const [webhooks] = [
      typeof settings.webhooks === 'string' ? parseJson(settings.webhooks) : settings.webhooks,
    ].flat();
    const selector = objectAt(webhooks, 'namespaceSelector');
    const expressions = objectsAt(selector, 'matchExpressions');
    const outside = { key: NAMESPACE_LABEL, operator: 'NotIn', values: [namespace] };
    const isThere = expressions.some(
      ({ key, operator, values }) =>
        key === outside.key && operator === 'NotIn' && (values as Json[]).includes(namespace),
    );
    const matchExpressions = isThere ? expressions : [...expressions, outside];
    result.webhooks = { ...objectAt(webhooks), namespaceSelector: { ...selector, matchExpressions } };
  }
  return result;
}
