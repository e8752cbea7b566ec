# Kyverno during the switch. docs/switch.md has the order of the commits.
# The repository `platform` is yours. It holds your values, and a copy of Thyra's folder charts/thyra.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: kyverno
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination: { server: https://kubernetes.default.svc, namespace: kyverno }
  sources:
    - repoURL: https://git.example/platform.git
      targetRevision: main
      ref: platform
    - repoURL: https://kyverno.github.io/kyverno
      chart: kyverno
      targetRevision: 3.9.0
      helm:
        valueFiles:
          - $platform/kyverno-values.yaml
          # Step 4:
          # - $platform/charts/thyra/switch/stop-controllers.yaml
          # Step 5:
          # - $platform/charts/thyra/switch/stop-webhooks.yaml
        # Step 1. Annotate the CRDs first, or pruning deletes them with every policy.
        # valuesObject: { crds: { install: false }, openreports: { installCrds: false } }
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true]
