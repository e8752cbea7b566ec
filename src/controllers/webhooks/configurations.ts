import type { Address } from '../../cluster/paths.ts';
import type { Resource } from '../../kube/resource.ts';
import { KINDS, type KindDefinition } from '../../policy/kinds.ts';
import type { JsonObject } from '../../values/json.ts';
import type { ClusterSettings } from '../settings/settings.ts';

export const POLICY_PATH = '/policyvalidate';

const GROUP = 'admissionregistration.k8s.io';
const JUDGED_ROLES = ['policy', 'exception', 'context'];
const PURPOSES = {
  mutate: { kind: 'MutatingWebhookConfiguration', suffix: 'resource-mutating-webhook-cfg' },
  validate: { kind: 'ValidatingWebhookConfiguration', suffix: 'resource-validating-webhook-cfg' },
  policies: { kind: 'ValidatingWebhookConfiguration', suffix: 'policy-validating-webhook-cfg' },
};

export type Purpose = keyof typeof PURPOSES;

/** How the API server reaches this server, and what it is called. */
export interface Registration {
  readonly name: string;
  readonly namespace: string;
  /** Without this, the API server calls the Service `NAME-svc`. */
  readonly webhookUrl?: string | undefined;
  readonly servicePort: number;
  readonly webhookTimeout: number;
  /** Ours are deleted together with this ValidatingWebhookConfiguration. No webhook can block that deletion. */
  readonly webhookOwner?: string | undefined;
  readonly shadow: boolean;
  /** The namespace of a Kyverno that runs beside this server. */
  readonly handover?: string | undefined;
}

export interface WebhookEndpoint {
  readonly path: string;
  readonly fields: JsonObject;
}

export function addressOf(name: string, purpose: Purpose): Address & { name: string } {
  const { kind, suffix } = PURPOSES[purpose];
  return { group: GROUP, version: 'v1', resource: `${kind.toLowerCase()}s`, name: `${name}-${suffix}` };
}

/** Every default is spelt out, so that the result can be compared with what the API server stores. */
export function configurationOf(
  purpose: Purpose,
  endpoints: readonly WebhookEndpoint[],
  registration: Registration & { readonly failsOpen?: boolean },
  { webhookLabels, webhookAnnotations }: ClusterSettings,
  caBundle: string,
): Resource {
  const { name, namespace, webhookUrl, servicePort: port, failsOpen } = registration;
  const webhooks = endpoints.map(({ path, fields: { matchConditions, ...fields } }) => ({
    ...fields,
    ...(Array.isArray(matchConditions) && matchConditions.length > 0 && { matchConditions }),
    ...(failsOpen && { failurePolicy: 'Ignore' }),
    admissionReviewVersions: ['v1'],
    sideEffects: 'NoneOnDryRun',
    clientConfig: {
      caBundle: Buffer.from(caBundle).toString('base64'),
      ...((webhookUrl
        ? { url: webhookUrl + path }
        : { service: { namespace, name: `${name}-svc`, path, port } }) as JsonObject),
    },
  }));
  return {
    apiVersion: `${GROUP}/v1`,
    kind: PURPOSES[purpose].kind,
    metadata: {
      name: addressOf(name, purpose).name,
      // When Kyverno stops, it deletes every configuration with this label, whatever its value.
      labels: { ...webhookLabels, ...(!registration.handover && { 'webhook.kyverno.io/managed-by': name }) },
      annotations: webhookAnnotations,
    },
    webhooks,
  };
}

/** The webhooks that judge policies, exceptions and global context entries as they are applied. */
export function policyEndpoints({ name, namespace, webhookTimeout }: Registration): [WebhookEndpoint, WebhookEndpoint] {
  const judged = KINDS.filter(({ storageVersion, role }) => storageVersion && JUDGED_ROLES.includes(role));
  const isMain = ({ role, kind }: KindDefinition): boolean => role === 'policy' && !kind.endsWith('CleanupPolicy');
  const endpoint = (webhookName: string, kinds: readonly KindDefinition[]): WebhookEndpoint => ({
    path: POLICY_PATH,
    fields: {
      name: webhookName,
      failurePolicy: 'Fail',
      matchPolicy: 'Equivalent',
      timeoutSeconds: webhookTimeout,
      namespaceSelector: {},
      objectSelector: {},
      rules: [...new Set(kinds.map(({ group }) => group))].map((group) => ({
        apiGroups: [group],
        apiVersions: ['*'],
        operations: ['CREATE', 'UPDATE'],
        resources: kinds.filter((kind) => kind.group === group).map(({ plural }) => plural),
        scope: '*',
      })),
    },
  });
  // A refusal quotes the webhook's name, so each kind has the one that it has under Kyverno.
  return [
    endpoint(`validate-policy.${name}.svc`, judged.filter(isMain)),
    endpoint(
      `${name}-svc.${namespace}.svc`,
      judged.filter((kind) => !isMain(kind)),
    ),
  ];
}
