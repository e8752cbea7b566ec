// The kinds that a question is about, and the types of request that they can get. Each type is proved by itself, with
// its kind and operation as constants.
import { CONNECT_SUBRESOURCES, type Operation } from '../../kube/admission.ts';
import { builtinDiscovery, builtinSchema } from '../../kube/builtin.ts';
import { schemaAmong, withCrds, withObjectFields } from '../../kube/crd.ts';
import { type ApiResource, type Discovery, selectsRow } from '../../kube/discovery.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Schema } from '../../kube/openapi.ts';
import { guessPlural } from '../../kube/plural.ts';
import { type GroupVersionKind, parseApiVersion, type Resource } from '../../kube/resource.ts';
import type { Target } from '../../runtime/rule.ts';
import { isObject, type Json } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';

export interface RequestType {
  readonly row: Row;
  readonly operation: Operation;
}

export interface Row extends ApiResource {
  /** The row stands for every kind, group or version that no other row has. */
  readonly isAnyKind?: boolean;
  readonly isAnyGroup?: boolean;
  readonly isAnyVersion?: boolean;
}

type Selector = Omit<Target, 'operations'>;

const OTHER_GROUP = 'example.com';
const OTHER_KIND = 'Example';
const VERBS = ['create', 'update', 'delete'];
const API_VERSION = /^[a-z0-9.-]+\/v\d+(?:(?:alpha|beta)\d+)?$/;
const FAMILIAR_FIRST = ['Pod', 'Deployment', 'Service', 'ConfigMap', 'Namespace'];

const TEXT: Schema = { type: 'string' };
const FLAG: Schema = { type: 'boolean' };
const STREAMS = { apiVersion: TEXT, kind: TEXT, container: TEXT, stdin: FLAG, stdout: FLAG, stderr: FLAG, tty: FLAG };

/** The API server's schemas leave out the bodies of connections. */
const CONNECTION_SCHEMAS: Readonly<Record<string, Schema>> = {
  PodAttachOptions: { type: 'object', properties: STREAMS },
  PodExecOptions: { type: 'object', properties: { ...STREAMS, command: { type: 'array', items: TEXT } } },
};

const ANY_OBJECT = withObjectFields({ type: 'object', 'x-kubernetes-preserve-unknown-fields': true });

/** The kinds that the cluster is taken to serve: the built-in ones, those of the CRDs, and those that policies name. */
export class ServedKinds {
  readonly discovery: Discovery;
  /** Whether a policy names kinds by a pattern such as `Cluster*`, which custom kinds could fit in untried ways. */
  readonly hasKindPatterns: boolean;
  readonly #crds: readonly Resource[];

  constructor(
    policies: readonly Resource[],
    targets: readonly Target[],
    crds: readonly Resource[],
    known = builtinDiscovery(),
  ) {
    const served = withCrds(known, crds);
    const mentions = { selectors: [...targets] as Selector[], apiVersions: new Set<string>() };
    for (const policy of policies) collectMentions(policy['spec'] ?? null, mentions);
    const selectors = [...new Map(mentions.selectors.map((each) => [nameOf(each), each])).values()];
    this.#crds = crds;
    this.discovery = served.with(unservedRows(selectors, [...mentions.apiVersions], served));
    this.hasKindPatterns = selectors.some(({ group, version, kind }) =>
      [group, version, kind].some((name) => name !== '*' && hasWildcard(name)),
    );
  }

  /** Gives undefined for a custom kind that has no CRD among the inputs. */
  knownSchema(type: GroupVersionKind): Schema | undefined {
    return builtinSchema(type) ?? schemaAmong(this.#crds, type) ?? CONNECTION_SCHEMAS[type.kind];
  }

  schemaOf(type: GroupVersionKind): Schema {
    return this.knownSchema(type) ?? ANY_OBJECT;
  }

  /** The requests that any of the targets covers. Those that make the plainest witnesses come first. */
  typesFor(targets: readonly Target[]): RequestType[] {
    const distinct = [
      ...new Map(targets.map((target) => [nameOf(target) + target.operations.join(), target])).values(),
    ];
    const rank = ({ row, operation }: RequestType): number =>
      (row.isAnyGroup || (row.isAnyVersion && row.version !== 'v1') ? 1000 : 0) +
      (row.subresource ? 150 : 100 * ['CREATE', 'UPDATE', 'DELETE'].indexOf(operation)) +
      (FAMILIAR_FIRST.indexOf(row.kind) + 1 || 10);
    return this.discovery.resources
      .filter((row) => distinct.some((target) => selectsRow(target, row)))
      .flatMap((row) => operationsOf(row).map((operation) => ({ row, operation })))
      .filter((type) => distinct.some((target) => covers(target, type)))
      .sort((left, right) => rank(left) - rank(right));
  }
}

export function covers(target: Target, { row, operation }: RequestType): boolean {
  return target.operations.includes(operation) && selectsRow(target, row);
}

function nameOf({ group, version, kind, resource, subresource }: Selector): string {
  return [group, version, kind, resource, subresource].join('/');
}

function operationsOf({ subresource = '', verbs }: ApiResource): Operation[] {
  if (CONNECT_SUBRESOURCES.includes(subresource)) return ['CONNECT'];
  return VERBS.filter((verb) => verbs.includes(verb)).map((verb) => verb.toUpperCase() as Operation);
}

/** Excludes and exceptions name kinds too, and a condition may name an API version. */
function collectMentions(value: Json, found: { selectors: Selector[]; apiVersions: Set<string> }): void {
  if (typeof value === 'string') {
    for (const word of value.includes('/v') ? value.split(/['"]/) : [])
      if (API_VERSION.test(word)) found.apiVersions.add(word);
  }
  if (typeof value !== 'object' || value === null) return;
  const texts = (key: string): string[] =>
    isObject(value) ? [value[key]].flat().filter((item) => typeof item === 'string') : [];
  found.selectors.push(...texts('kinds').map((kind) => ({ ...parseKindSelector(kind), resource: '*' })));
  for (const group of texts('apiGroups')) {
    for (const version of texts('apiVersions')) {
      for (const [resource = '', subresource = ''] of texts('resources').map((path) => path.split('/'))) {
        found.selectors.push({ group, version, kind: '*', resource, subresource });
      }
    }
  }
  for (const member of Object.values(value)) collectMentions(member, found);
}

function unservedRows(selectors: readonly Selector[], apiVersions: readonly string[], served: Discovery): Row[] {
  const rows = new Map<string, Row>();
  const isServed = (wanted: { group: string; version?: string }): boolean =>
    builtinDiscovery().resources.some(
      ({ group, version }) => group === wanted.group && version === (wanted.version ?? version),
    );
  const literals = (names: readonly string[]): string[] => [...new Set(names.filter((name) => !hasWildcard(name)))];
  for (const type of kindsNamed(selectors, served)) {
    const fitting = selectors.filter(({ kind, resource }) => selectsRow({ kind, resource }, type));
    const known = served.findKind({ kind: type.kind });
    const isAnyKind = type.kind === OTHER_KIND;
    const versions = literals(fitting.map(({ version }) => version));
    const otherVersion = ['v1', 'v2', 'v99'].find((version) => !versions.includes(version)) ?? 'v100';
    const groups = literals(fitting.map(({ group }) => group));
    const otherGroup = groups.includes(OTHER_GROUP) ? `other.${groups.join('.')}` : OTHER_GROUP;
    // A kind that is served gets no made-up group or version, except those that a policy names.
    const homes = known
      ? [
          ...fitting
            .filter(
              (each) =>
                (each.kind !== '*' || each.resource !== '*') &&
                !served.resources.some((row) => selectsRow({ ...each, subresource: '*' }, row)),
            )
            .map(({ group, version }) => ({
              group: hasWildcard(group) ? known.group : group,
              version: hasWildcard(version) ? 'v1' : version,
            })),
          ...apiVersions.map(parseApiVersion).filter(({ group }) => group === known.group),
        ].filter((home) => !isServed(home) && !served.findKind({ ...home, kind: type.kind }))
      : [...groups, otherGroup]
          .filter((group) => !isAnyKind || !isServed({ group }))
          .flatMap((group) => [...versions, otherVersion].map((version) => ({ group, version })));
    const subresources = new Set(['', ...fitting.map(({ subresource }) => subresource.replaceAll('*', 'status'))]);
    for (const home of homes) {
      for (const subresource of known || isAnyKind ? [''] : subresources) {
        const isAnyGroup = !known && home.group === otherGroup;
        const isAnyVersion = !known && home.version === otherVersion;
        const row = { ...home, ...type, namespaced: known?.namespaced ?? true, isAnyKind, isAnyGroup, isAnyVersion };
        const added = subresource ? { ...row, subresource, verbs: ['update'] } : { ...row, verbs: VERBS };
        rows.set(nameOf({ ...row, subresource }), added);
      }
    }
  }
  return [...rows.values()];
}

/** Classic policies name a kind and the CEL kinds its plural. With no CRD, the plural is taken to be the regular one. */
function kindsNamed(selectors: readonly Selector[], served: Discovery): { kind: string; resource: string }[] {
  const kinds = new Map<string, string>();
  for (const { kind: pattern } of selectors.filter(({ resource }) => resource === '*')) {
    const kind = pattern.replaceAll('*', OTHER_KIND).replaceAll('?', 'x');
    kinds.set(kind, served.findKind({ kind })?.resource ?? guessPlural(kind));
  }
  for (const { resource } of selectors) {
    if (resource === '*' || [...kinds.values()].includes(resource)) continue;
    kinds.set(served.findResource({ resource })?.kind ?? guessKind(resource), resource);
  }
  return Array.from(kinds, ([kind, resource]) => ({ kind, resource }));
}

export function guessKind(resource: string): string {
  const stems = [
    resource.replace(/ies$/, 'y'),
    resource.replace(/sses$/, 'ss'),
    resource.slice(0, -1),
    resource.slice(0, -2),
  ];
  const stem = stems.find((each) => each !== resource && guessPlural(each) === resource) ?? resource;
  return stem.charAt(0).toUpperCase() + stem.slice(1);
}
