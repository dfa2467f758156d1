BENCHES += bench-topology
CONFORMANCE += conformance-topology conformance-blocks
CONFORMANCE_SHORT += conformance-topology

.PHONY: bench-topology conformance-topology conformance-blocks

bench-topology: $(BUILD)/reachwire
	$(GO) build -o $(BUILD)/topology-bench ./conformance/topology/bench
	$(BUILD)/topology-bench write $(BUILD)/topology-inputs
	$(BUILD)/topology-bench time $(BUILD)/topology-inputs $(BUILD)/reachwire
	rm -r $(BUILD)/topology-inputs

# NFD_CRDS=FILE tests against NFD's own CRDs in place of our minimal ones.
conformance-topology: export REACHWIRE = $(abspath $(BUILD)/reachwire)
conformance-topology: $(BUILD)/reachwire
	$(GO) test -tags conformance -count=1 -run 'Slurm|IBSim' ./conformance/topology
	conformance/kube/with-apiserver $(GO) test -tags conformance -count=1 -run Kubernetes ./conformance/topology

conformance-blocks: export REACHWIRE = $(abspath $(BUILD)/reachwire)
conformance-blocks: $(BUILD)/reachwire
	$(GO) test -tags conformance -count=1 -run Blocks ./conformance/topology
