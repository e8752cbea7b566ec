// How the values of Kyverno's chart 3.x correspond to those of Thyra's.

const ADMISSION = 'admissionController';

function under(theirs: string, ours: string, keys: string): [string, string][] {
  return keys.split(' ').map((key) => [`${theirs}.${key}`, ours ? `${ours}.${key}` : key]);
}

/** Values that keep their form, by their path there and here. Where two lead to one place, the later wins. */
export const RENAMED: readonly [theirs: string, ours: string][] = [
  ...under('global', '', 'imagePullSecrets priorityClassName nodeSelector tolerations'),
  ...under('global.caCertificates', 'caBundle', 'data volume'),
  ...under(
    ADMISSION,
    '',
    'replicas imagePullSecrets priorityClassName nodeSelector tolerations podLabels podAnnotations',
  ),
  ...under(
    ADMISSION,
    '',
    'hostNetwork dnsPolicy dnsConfig podSecurityContext extraContainers extraVolumes extraVolumeMounts',
  ),
  ...under(ADMISSION, 'affinity', 'nodeAffinity podAffinity'),
  ...under(`${ADMISSION}.caCertificates`, 'caBundle', 'data volume'),
  ...under(`${ADMISSION}.autoscaling`, 'autoscaling', 'enabled minReplicas maxReplicas behavior'),
  ...under(
    `${ADMISSION}.autoscaling`,
    'autoscaling',
    'targetCPUUtilizationPercentage targetMemoryUtilizationPercentage',
  ),
  ...under(`${ADMISSION}.podDisruptionBudget`, 'podDisruptionBudget', 'enabled minAvailable maxUnavailable'),
  ...under(`${ADMISSION}.service`, 'service', 'port annotations'),
  ...under(
    `${ADMISSION}.serviceMonitor`,
    'serviceMonitor',
    'enabled namespace interval scrapeTimeout relabelings metricRelabelings',
  ),
  ...under('grafana', 'grafana', 'enabled namespace labels annotations'),
  ...under('prometheusRule', 'prometheusRule', 'enabled namespace'),
  ['existingImagePullSecrets', 'registrySecrets'],
  ['features.registryClient.credentialHelpers', 'registryCredentialHelpers'],
  ['prometheusRule.spec', 'prometheusRule.extraRules'],
  ['prometheusRule.additionalLabels', 'prometheusRule.labels'],
  ['prometheusRule.additionalAnnotations', 'prometheusRule.annotations'],
  ['rbac.roles.aggregate.admin', 'rbac.tenantPolicies'],
  ['backgroundController.enabled', 'controllers.generate'],
  ['backgroundController.enabled', 'controllers.mutateExisting'],
  ['cleanupController.enabled', 'controllers.cleanup'],
  ['features.backgroundScan.enabled', 'controllers.scan'],
  ['features.generateValidatingAdmissionPolicy.enabled', 'controllers.nativePolicies'],
  [`${ADMISSION}.extraInitContainers`, 'initContainers'],
  [`${ADMISSION}.container.securityContext`, 'securityContext'],
  [`${ADMISSION}.container.image.pullPolicy`, 'imagePullPolicy'],
  [`${ADMISSION}.webhookServer.port`, 'ports.webhook'],
  [`${ADMISSION}.metering.port`, 'ports.metrics'],
  [`${ADMISSION}.metricsService.annotations`, 'service.metricsAnnotations'],
  [`${ADMISSION}.networkPolicy.enabled`, 'networkPolicy.enabled'],
  [`${ADMISSION}.networkPolicy.ingressFrom`, 'networkPolicy.webhookFrom'],
  [`${ADMISSION}.networkPolicy.ingressFrom`, 'networkPolicy.metricsFrom'],
  [`${ADMISSION}.apiPriorityAndFairness`, 'flowSchema.enabled'],
  [`${ADMISSION}.priorityLevelConfigurationSpec`, 'flowSchema.priorityLevel'],
  [`${ADMISSION}.serviceMonitor.additionalLabels`, 'serviceMonitor.labels'],
  [`${ADMISSION}.serviceMonitor.additionalAnnotations`, 'serviceMonitor.annotations'],
  [`${ADMISSION}.rbac.serviceAccount.annotations`, 'serviceAccount.annotations'],
];

/** Values that become a flag of `serve` with the same value. A list is joined by commas. */
export const VALUED_FLAGS: readonly [theirs: string, flag: string][] = [
  ['features.backgroundScan.backgroundScanInterval', '--background-interval'],
  ['features.tuf.mirror', '--tuf-mirror'],
  ['features.tuf.root', '--tuf-root'],
  [`${ADMISSION}.container.extraArgs.webhookTimeout`, '--webhook-timeout'],
];

/** Booleans that become a flag of `serve` when they have the given value. */
export const SWITCHES: readonly [theirs: string, when: boolean, flag: string][] = [
  ['features.forceFailurePolicyIgnore.enabled', true, '--force-failure-policy-ignore'],
  ['features.registryClient.allowInsecure', true, '--allow-insecure-registry'],
  ['features.backgroundScan.skipResourceFilters', false, '--scan-honors-filters'],
  ['openreports.enabled', true, '--report-api=openreports.io'],
];

/** Values that ask for what Thyra does anyway. */
export const BUILT_IN: readonly [theirs: string, value: string | boolean][] = [
  ['features.logging.format', 'json'],
  ['features.protectManagedResources.enabled', false],
  ['features.autoUpdateWebhooks.enabled', true],
  ['config.excludeKyvernoNamespace', true],
];

/** Why a value is not carried. The first pattern that fits its path counts. */
export const REASONS: readonly [path: RegExp, reason: string][] = [
  [/^metricsConfig\./, 'Thyra counts every namespace. Use --metrics-omit-labels or serviceMonitor.metricRelabelings.'],
  [
    /^features\.protectManagedResources\./,
    'Thyra puts a synchronized resource back after an edit, and does not refuse the edit.',
  ],
  [/^features\.logging\./, 'Logs are always JSON. Set --log-level in extraArgs.'],
  [/^config\.excludeKyvernoNamespace/, "Thyra's own namespace always bypasses it."],
  [
    /^imagePullSecrets\./,
    "These Secrets go when Kyverno's chart does. Create your own, and name them in registrySecrets.",
  ],
  [
    /^(?:crds|openreports|webhooksCleanup|test|upgrade)\./,
    "This is about Kyverno's CRDs or hooks, which Thyra's chart does not need.",
  ],
  [/\.(?:image)\./, 'Set `image` to the one that you built.'],
  [/\.resources\./, "One process does the work of Kyverno's four. Size it with `resources`."],
  [/\.(?:certManager|createSelfSignedCert)\b/, 'Thyra issues its own certificate, or serves that of `tlsSecret`.'],
  [/\.tracing\./, 'Set --otlp-traces in extraArgs. Thyra sends traces over HTTP, not gRPC.'],
  [
    /\.(?:topologySpreadConstraints|podAntiAffinity|antiAffinity)\b/,
    "This selects Kyverno's Pods. Thyra's spread over nodes by default.",
  ],
  [
    /^(?:background|cleanup|reports)Controller\./,
    "Thyra has one Deployment, which takes the admission controller's values.",
  ],
];
