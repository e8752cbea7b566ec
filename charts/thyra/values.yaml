# The prefix of every object. Empty means the release's name; `kyverno` gives Kyverno's names.
name: ""

# The image that you built from the Dockerfile. Empty means thyra:VERSION, for a cluster that has it loaded.
image: ""
imagePullPolicy: IfNotPresent
# As in a Pod: [{name: SECRET}]
imagePullSecrets: []

replicas: 2

# Only log what would be denied or changed. Installs no CRDs, and grants no right to write reports or resources.
shadow: false

# Run beside Kyverno, and take over each job as Kyverno gives it up. See docs/switch.md.
handover:
  enabled: false
  # Empty means the release's namespace.
  kyvernoNamespace: ""

crds:
  # Install and upgrade the CRDs. Uninstalling never deletes them.
  install: true
  # Have the API server refuse to delete a policy CRD until it is annotated with thyra/allow-deletion=true.
  guard: true
  # The CRDs of wgpolicyk8s.io and openreports.io. Helm skips those that another tool has installed. Argo CD cannot
  # look, so there you turn them off.
  policyReports: true
  openReports: true

# Where PolicyExceptions count: a list of namespaces, ["*"] for anywhere, or [] for nowhere. Null means Thyra's own.
exceptionNamespaces: null

# Secrets in Thyra's namespace with credentials for the registries of images that policies verify or look up.
registrySecrets: []
# The cloud logins to try for a registry. Null means all: default, google, amazon, azure and github.
registryCredentialHelpers: null
# Private hosts and CIDR ranges that namespaced policies may use as a registry. Null means none.
namespacedPolicyHosts: null

# Who may send reviews. See docs/server.md.
callers:
  # The namespaces whose Pods may, such as that of a tunnel from the API server. Null means kube-system.
  trustedNamespaces: null
  # A ConfigMap whose ca.crt signs the API server's client certificate. With it, callers must show one.
  caConfigMap: ""
  # The names that such a certificate may have. Null means any.
  names: null

# Certificate authorities to trust beside the system's, for private registries and services.
caBundle:
  # PEM text.
  data: ""
  # Or a volume, such as {configMap: {name: NAME}}, or a hostPath that names the file.
  volume: {}
  # The file in that volume.
  key: ca.crt

# The work that goes on beside admission.
controllers:
  reports: true
  scan: true
  generate: true
  mutateExisting: true
  cleanup: true
  nativePolicies: true

# Flags for `thyra serve`, such as --report-api=openreports.io.
extraArgs: []
# As in a container. For proxies and OTEL_* settings.
extraEnv: []
envFrom: []
# As in a Pod.
extraVolumes: []
extraVolumeMounts: []
initContainers: []
extraContainers: []

# The keys of Kyverno's ConfigMap, reloaded live. A map or list is written as JSON. A key replaces its default whole.
# With no keys the chart leaves the ConfigMap alone.
settings: {}

# A Secret with tls.crt, tls.key and ca.crt for NAME-svc.NAMESPACE.svc. Empty means that Thyra issues its own.
tlsSecret: ""

rbac:
  # Bind the built-in `view` role, so that scans and lookups can read most kinds, but not Secrets.
  view: true
  # Let generate and mutate-existing rules write what Kyverno's chart does: ConfigMaps, quotas, limit ranges, network
  # policies, ingresses, Roles and RoleBindings.
  generate: true
  # More RBAC rules for the server.
  extraRules: []
  # RBAC rules for cleanup policies and the ttl label, which need get, list, watch and delete.
  cleanupRules: []
  # The names of existing ClusterRoles to bind to the server, and to its cleanup account.
  clusterRoles: []
  cleanupClusterRoles: []
  # Let namespace admins write the namespaced kinds of policy. An author must hold every right that their policy uses.
  tenantPolicies: false

serviceAccount:
  annotations: {}

# Use the node's network, where the API server cannot reach Pod addresses, as on EKS with Calico or Cilium.
hostNetwork: false
# Empty means ClusterFirst, or ClusterFirstWithHostNet on the node's network.
dnsPolicy: ""
dnsConfig: {}
# The container's ports. On the node's network they must be free on the node.
ports:
  webhook: 9443
  metrics: 8000

service:
  port: 443
  annotations: {}
  metricsAnnotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty means anyone. The API server must be among the first.
  webhookFrom: []
  metricsFrom: []

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Percentages of resources.requests.
  targetCPUUtilizationPercentage: 80
  targetMemoryUtilizationPercentage: null
  behavior: {}

podDisruptionBudget:
  enabled: true
  # A count or a percentage. If it is set, maxUnavailable is not used.
  minAvailable: null
  maxUnavailable: 1

# Give Thyra's calls their own share of the API server, so that other clients cannot starve them.
flowSchema:
  enabled: false
  # The spec of the PriorityLevelConfiguration. Empty means 30 shares, with a queue.
  priorityLevel: {}

# This and prometheusRule need the Prometheus operator. An empty namespace means the release's.
serviceMonitor:
  enabled: false
  namespace: ""
  labels: {}
  annotations: {}
  interval: 30s
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []

# The alerts of monitoring/alerts.yaml.
prometheusRule:
  enabled: false
  namespace: ""
  labels: {}
  annotations: {}
  extraRules: []

# A ConfigMap with monitoring/dashboard.json, for Grafana's sidecar.
grafana:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

# There is no CPU limit, since throttling would delay every write. The heap may use three quarters of the memory limit.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 768Mi

# The image runs as user 65532. No user is set here, so that OpenShift can assign its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty means a preference for separate nodes.
topologySpreadConstraints: []
