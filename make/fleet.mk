BENCHES += bench-matrix
CONFORMANCE += conformance-fleet-full conformance-fleet-slurm conformance-fleet-page
CONFORMANCE_SHORT += conformance-fleet-slurm conformance-fleet-page

.PHONY: bench-matrix conformance-fleet-full conformance-fleet-slurm conformance-fleet-page

bench-matrix: $(BUILD)/reachwire
	$(GO) run ./conformance/fleet/bench $<

conformance-fleet-full:
	$(GO) test -tags conformance -count=1 -timeout 30m -run 'FullSize|Alone' ./internal/ops/fleet

conformance-fleet-slurm: $(BUILD)/reachwire
	REACHWIRE=$(abspath $<) conformance/fleet/slurm

# SCREENSHOTS=FOLDER keeps pictures of the page.
conformance-fleet-page:
	conformance/browser/with-drivers $(GO) test -tags conformance -count=1 -v ./conformance/browser
