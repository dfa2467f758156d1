BENCHES += bench-gke
CONFORMANCE += conformance-gke
CONFORMANCE_SHORT += conformance-gke

.PHONY: bench-gke conformance-gke

bench-gke: $(BUILD)/reachwire
	$(GO) run ./conformance/gke/bench $<

conformance-gke: $(BUILD)/reachwire
	REACHWIRE=$(abspath $<) conformance/kube/with-apiserver \
		$(GO) test -tags conformance -count=1 -timeout=30m ./conformance/gke
