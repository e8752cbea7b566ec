apiVersion: v2
name: thyra
description: A Kubernetes policy engine that runs Kyverno policies unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
# The guard on the CRDs is a ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
keywords: [admission, cel, kyverno, policy]
