// Reads once what a running server would watch, for commands that must judge as the cluster's admission does.
import { ForbiddenCalls } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { CONFIG_MAPS } from '../cluster/core-types.ts';
import { compile } from '../engine/compile.ts';
import { evaluate } from '../engine/evaluate.ts';
import type { AdmissionRequest } from '../kube/admission.ts';
import type { Resource } from '../kube/resource.ts';
import { type KindDefinition, KINDS } from '../policy/kinds.ts';
import type { Ports } from '../runtime/ports.ts';
import { valueAt } from '../values/json.ts';
import { hasWildcard } from '../values/text/wildcard.ts';
import { DEPLOYMENTS, readKyvernoDeployment } from './kyverno-deployment.ts';
import { splitList } from './settings/exclusions.ts';
import { bypasses, parseSettings, type ClusterSettings } from './settings/settings.ts';

export interface Installed {
  /** Whether a server's Deployment was found. Otherwise the rest describes a default install. */
  readonly isFound: boolean;
  readonly settings: ClusterSettings;
  /** Exceptions count only from these, which may hold wildcards. */
  readonly exceptionNamespaces: readonly string[];
  /** The service account that scans stored resources, if its Deployment was found. */
  readonly scanner: { readonly namespace: string; readonly name: string } | undefined;
  /** What the user may not read, so that a default stands in for it. */
  readonly forbidden: readonly string[];
}

interface Server {
  readonly namespace: string;
  readonly configMap: string;
  readonly exceptionNamespaces: readonly string[];
  readonly isShadow?: boolean;
  readonly scanningDeployment?: Resource | undefined;
}

const THYRA = 'app.kubernetes.io/name=thyra';
const COMPONENT = 'app.kubernetes.io/component';
const KYVERNO = `${COMPONENT} in (admission-controller,reports-controller)`;
const DEFAULT_SERVER: Server = { namespace: 'thyra', configMap: 'thyra', exceptionNamespaces: ['thyra'] };

/** Finds the Thyra or Kyverno that enforces policies, by its Deployment. With none, it assumes a default install. */
export async function readInstalled(cluster: Cluster): Promise<Installed> {
  const forbidden = new ForbiddenCalls();
  const find = async (labelSelector: string): Promise<Resource[]> =>
    (await forbidden.attempt('Deployments', cluster.api.list({ ...DEPLOYMENTS, labelSelector }))) ?? [];
  const servers = [...(await find(THYRA)).flatMap(thyraServer), ...(await find(KYVERNO)).flatMap(kyvernoServer)];
  const { namespace, configMap, exceptionNamespaces, scanningDeployment } =
    servers.find(({ isShadow }) => !isShadow) ?? servers[0] ?? DEFAULT_SERVER;
  const stored = await forbidden.attempt(
    `the ConfigMap ${namespace}/${configMap}`,
    cluster.api.get({ ...CONFIG_MAPS, namespace, name: configMap }),
  );
  const settings = parseSettings((stored?.['data'] ?? {}) as Record<string, string>, namespace);
  const account = valueAt(scanningDeployment, ['spec', 'template', 'spec', 'serviceAccountName']) ?? 'default';
  const scanner = scanningDeployment && {
    namespace: scanningDeployment.metadata?.namespace ?? '',
    name: String(account),
  };
  return { isFound: servers.length > 0, settings, exceptionNamespaces, scanner, forbidden: [...forbidden.names] };
}

function thyraServer(deployment: Resource): Server[] {
  const args = (valueAt(deployment, ['spec', 'template', 'spec', 'containers', 0, 'args']) ?? []) as string[];
  if (args[0] !== 'serve') return [];
  const namespace = flagIn(args, 'namespace') ?? DEFAULT_SERVER.namespace;
  const exceptionNamespaces = splitList(flagIn(args, 'exception-namespaces') ?? namespace);
  const configMap = flagIn(args, 'name') ?? DEFAULT_SERVER.configMap;
  return [
    { namespace, configMap, exceptionNamespaces, isShadow: args.includes('--shadow'), scanningDeployment: deployment },
  ];
}

function kyvernoServer(deployment: Resource, _: number, all: readonly Resource[]): Server[] {
  const isReporter = ({ metadata }: Resource): boolean => metadata?.labels?.[COMPONENT] === 'reports-controller';
  const found = readKyvernoDeployment(deployment);
  if (!found || isReporter(deployment)) return [];
  const { flags, configMap } = found;
  const allowed = flags.enablePolicyException === 'true' ? flags.exceptionNamespace : undefined;
  const isShadow = valueAt(deployment, ['spec', 'replicas']) === 0;
  return [
    {
      namespace: deployment.metadata?.namespace ?? '',
      configMap,
      exceptionNamespaces: splitList(allowed ?? ''),
      isShadow,
      scanningDeployment: all.find(
        (each) => isReporter(each) && each.metadata?.namespace === deployment.metadata?.namespace,
      ),
    },
  ];
}

function flagIn(args: readonly string[], name: string): string | undefined {
  const values = args.flatMap((word, at) => {
    if (word === `--${name}`) return args[at + 1] ?? '';
    return word.startsWith(`--${name}=`) ? word.slice(name.length + 3) : [];
  });
  return name.endsWith('namespaces') && values.length > 0 ? values.join() : values.at(-1);
}

/**
 * Lists the stored documents of one role. Those of a namespaced kind come from `namespaces`, which may hold wildcards.
 * With `forbidden`, a kind that the user may not list is noted there and left out.
 */
export async function readStored(
  cluster: Cluster,
  role: KindDefinition['role'],
  namespaces: readonly string[] = ['*'],
  forbidden?: ForbiddenCalls,
): Promise<Resource[]> {
  const scopes = namespaces.some(hasWildcard) ? [undefined] : [...new Set(namespaces)];
  const lists = KINDS.filter((each) => each.role === role && each.storageVersion).flatMap(({ group, kind }) => {
    const type = cluster.discovery.current.findKind({ group, kind });
    if (!type) return [];
    return (type.namespaced ? scopes : [undefined]).map(async (namespace) => {
      const list = cluster.api.list({ ...type, namespace });
      return (await (forbidden?.attempt(type.resource, list) ?? list)) ?? [];
    });
  });
  return (await Promise.all(lists)).flat();
}

/** Gives a test of whether a request would get past the settings' filters, selectors and match conditions. */
export function reachesPolicies(
  settings: ClusterSettings,
): (admission: AdmissionRequest, ports: Ports) => Promise<boolean> {
  // The API server applies a webhook's selectors and conditions just as it does those of a native policy.
  const all = ['*'];
  const resourceRules = [{ apiGroups: all, apiVersions: all, resources: ['*/*'], operations: all }];
  const spec = {
    matchConstraints: { resourceRules, ...settings.webhookSelectors },
    matchConditions: settings.matchConditions,
    validations: [{ expression: 'true' }],
  };
  const value = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name: 'webhook' },
    spec,
  };
  const webhook = compile([{ value: JSON.parse(JSON.stringify(value)) as Resource }]);
  return async (admission, ports) => {
    if ((await bypasses(settings, admission, ports)) === true) return false;
    const { results } = await evaluate(webhook, { admission }, ports);
    return results.some(({ outcome }) => outcome.status !== 'skip');
  };
}
