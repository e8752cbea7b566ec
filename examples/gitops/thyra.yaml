# Thyra, from step 3 of docs/switch.md. The copy of charts/thyra in your repository must hold crds.yaml, which `npm ci` writes.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: thyra
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination: { server: https://kubernetes.default.svc, namespace: kyverno }
  source:
    repoURL: https://git.example/platform.git
    targetRevision: main
    path: charts/thyra
    helm:
      valueFiles: [/thyra-values.yaml]
      valuesObject:
        image: registry.example/thyra:0.1.0
        # The report CRDs that are in the cluster stay as they are.
        crds: { policyReports: false, openReports: false }
        # Step 6 sets this to false, once Kyverno has gone.
        handover: { enabled: true }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true]
  # Kubernetes fills in the rules of an aggregated role.
  ignoreDifferences:
    - {
        group: rbac.authorization.k8s.io,
        kind: ClusterRole,
        managedFieldsManagers: [clusterrole-aggregation-controller],
      }
