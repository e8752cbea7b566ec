apiVersion: v2
name: thyra
description: A Kubernetes policy engine that runs Kyverno policies unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
# The CRDs have selectable fields.
kubeVersion: ">=1.31.0-0"
keywords: [admission, cel, kyverno, policy]
