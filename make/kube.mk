CONFORMANCE += conformance-manifests
CONFORMANCE_SHORT += conformance-manifests

.PHONY: conformance-manifests
conformance-manifests:
	conformance/kube/with-apiserver conformance/kube/validate-manifests
