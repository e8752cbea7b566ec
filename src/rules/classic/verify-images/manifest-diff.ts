import { podTemplatePath } from '../../../kube/pod-controllers.ts';
import { parseApiVersion, type Resource } from '../../../kube/resource.ts';
import type { Manifests } from '../../../policy/types.ts';
import { deepEqual, own, type Json, type JsonObject } from '../../../values/json.ts';
import { compileWildcards, matchWildcard } from '../../../values/text/wildcard.ts';
import { withoutInjected } from './injected-pod-fields.ts';

const MAX_DIFFERENCES = 20;

type Ignored = NonNullable<Manifests['ignoreFields']>;

export type ManifestDifference = { key: string; values: { after: Json; before: Json } };

const under = (prefix: string, fields: string): string[] => fields.split(' ').map((field) => `${prefix}.${field}`);

/** The API server, its controllers and kubectl add these fields to a manifest. */
const ADDED: Ignored = [
  {
    fields: [
      'status',
      ...under(
        'metadata',
        'namespace uid generation resourceVersion creationTimestamp selfLink managedFields finalizers',
      ),
      'metadata.labels.app.kubernetes.io/instance',
      ...under(
        'metadata.annotations',
        'namespace kubectl.kubernetes.io/last-applied-configuration deployment.kubernetes.io/revision',
      ),
      ...under(
        'metadata.annotations',
        'deprecated.daemonset.template.generation control-plane.alpha.kubernetes.io/leader',
      ),
    ],
  },
  { objects: [{ kind: 'Namespace' }], fields: ['metadata.labels.kubernetes.io/metadata.name', 'spec.finalizers'] },
  {
    objects: [{ kind: 'Pod' }],
    fields: under('spec', 'enableServiceLinks preemptionPolicy priority serviceAccount'),
  },
  { objects: [{ kind: 'Deployment' }], fields: under('spec', 'progressDeadlineSeconds revisionHistoryLimit strategy') },
  { objects: [{ kind: 'CustomResourceDefinition' }], fields: under('spec', 'conversion.strategy names.listKind') },
  {
    objects: [{ kind: 'Service' }],
    fields: under(
      'spec',
      'ports.*.nodePort clusterIP clusterIPs sessionAffinity ipFamilies ipFamilyPolicy internalTrafficPolicy',
    ),
  },
  {
    objects: [{ kind: 'ClusterPolicy' }, { kind: 'Policy' }],
    fields: [
      'metadata.annotations.pod-policies.kyverno.io/autogen-controllers',
      ...under('spec', 'failurePolicy background validationFailureAction'),
    ],
  },
  { objects: [{ kind: 'ServiceAccount' }], fields: ['secrets.*.name', 'imagePullSecrets.*.name'] },
];

const ADDED_TO_POD_SPEC = [
  'dnsPolicy restartPolicy schedulerName terminationGracePeriodSeconds volumes.*.configMap.defaultMode',
  ...['containers.*', 'initContainers.*'].flatMap((container) =>
    under(container, 'imagePullPolicy terminationMessagePath terminationMessagePolicy ports.*.protocol'),
  ),
].join(' ');

/** These fields may be added only with their default value, since another value would change who has access. */
const DEFAULTS = new Map<string, Json>([
  ['Service spec.type', 'ClusterIP'],
  ['Pod spec.serviceAccountName', 'default'],
  ['Pod spec.volumes.*.projected.defaultMode', 0o644],
  ['Pod spec.volumes.*.projected.sources.*.serviceAccountToken.expirationSeconds', 3600],
  ['Pod spec.volumes.*.projected.sources.*.downwardAPI.items.*.fieldRef.apiVersion', 'v1'],
]);

/** The API server adds or drops these maps when they are empty. */
const ALWAYS_WRITTEN = /(?:^|\.)(?:metadata|annotations|labels|spec|resources|securityContext|data)$/;

/** Lists the fields in which a resource differs from the manifest that was signed. Null counts as absent. */
export function differences(signed: Json, resource: Resource, ignored: Ignored): ManifestDifference[] {
  const template = podTemplatePath(resource.kind ?? '');
  const fieldsIn = (list: Ignored): string[] =>
    list.flatMap(({ objects, fields = [] }) => (selects(objects, resource) ? fields : []));
  const added = new Set([
    ...fieldsIn(ADDED),
    ...(template ? under([...template, 'spec'].join('.'), ADDED_TO_POD_SPEC) : []),
  ]);
  const isListed = compileWildcards(fieldsIn(ignored));
  const isIgnored = (key: string): boolean => added.has(starred(key)) || isListed(key);
  const found: ManifestDifference[] = [];
  const compare = (before: Json, after: Json, key: string): void => {
    if (found.length >= MAX_DIFFERENCES || (key && isIgnored(key)) || deepEqual(before, after)) return;
    if (before === null && DEFAULTS.get(`${resource.kind} ${starred(key)}`) === after) return;
    const [left, right] = [fieldsOf(before), fieldsOf(after)];
    const names = left && right ? new Set([...Object.keys(left), ...Object.keys(right)]) : new Set<string>();
    for (const name of names)
      compare(own(left ?? {}, name) ?? null, own(right ?? {}, name) ?? null, key ? `${key}.${name}` : name);
    // An empty map can mean something: in a NetworkPolicy, `podSelector: {}` selects every Pod.
    if (names.size === 0 && !(left && right && ALWAYS_WRITTEN.test(key)))
      found.push({ key, values: { after, before } });
  };
  const isPod = resource.kind === 'Pod';
  compare(isPod ? withoutInjected(signed) : signed, isPod ? withoutInjected(resource, signed) : resource, '');
  return found;
}

/** In the lists above a star is one index, so `secrets.*.name` does not cover `secrets.0.other.name`. */
function starred(key: string): string {
  return key.replaceAll(/\.\d+(?=\.)/g, '.*');
}

function fieldsOf(value: Json): JsonObject | undefined {
  if (Array.isArray(value)) return Object.fromEntries(value.entries());
  return typeof value === 'object' ? (value ?? {}) : undefined;
}

function selects(objects: Ignored[number]['objects'], resource: Resource): boolean {
  const facts: Record<string, string | undefined> = {
    ...parseApiVersion(resource.apiVersion ?? ''),
    kind: resource.kind,
    name: resource.metadata?.name,
    namespace: resource.metadata?.namespace,
  };
  const fits = ([field, pattern]: [string, string]): boolean => !pattern || matchWildcard(pattern, facts[field] ?? '');
  return !objects?.length || objects.some((object) => Object.entries(object).every(fits));
}
