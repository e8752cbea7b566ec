- id: thyra-lint
  name: Lint Kubernetes policies
  description: Finds mistakes in Kyverno and Kubernetes admission policies.
  language: node
  entry: thyra lint --skip-others
  types: [yaml]
  # Conflicts between policies, and CRDs, are seen only within one run.
  require_serial: true
