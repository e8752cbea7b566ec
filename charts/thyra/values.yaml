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

crds:
  # Install and upgrade the CRDs. Uninstalling never deletes them.
  install: true

# Flags for `thyra serve`, such as --exception-namespaces=* or --report-api=openreports.io.
extraArgs: []
# As in a container. For proxies and OTEL_* settings.
extraEnv: []
# As in a Pod. For a private certificate authority or a Sigstore trusted root.
extraVolumes: []
extraVolumeMounts: []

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
  # Let namespace admins write the namespaced kinds of policy. Their rules then act with the server's rights there.
  tenantPolicies: false

serviceAccount:
  annotations: {}

podDisruptionBudget:
  enabled: true

serviceMonitor:
  # Needs the Prometheus operator.
  enabled: false
  interval: 30s
  labels: {}

# No CPU limit: throttling would delay every write to the cluster.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 768Mi

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty means a preference for separate nodes.
topologySpreadConstraints: []
