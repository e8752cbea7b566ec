# Empty. It owns the configurations that the server writes, so the garbage collector removes them when it goes.
# No webhook is asked about deleting this kind, so that works while the server is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "thyra.clusterMetadata" (list . (include "thyra.ownerSuffix" .)) }}
