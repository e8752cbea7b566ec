# OPA answers a POST to / with `system.main`, which is how it serves as an admission webhook.
package system

import data.kubernetes.admission

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if {
	count(admission.deny) == 0
} else := {
	"uid": input.request.uid,
	"allowed": false,
	"status": {"message": concat("\n", admission.deny)},
}
