BENCHES += bench-ucx
CONFORMANCE += conformance-ucx conformance-fixes conformance-softroce conformance-corruptions
CONFORMANCE_SHORT += conformance-ucx-short conformance-fixes-short conformance-corruptions-short

.PHONY: bench-ucx conformance-ucx conformance-ucx-short conformance-fixes conformance-fixes-short conformance-softroce
.PHONY: conformance-corruptions conformance-corruptions-short

LAB_TEST = $(GO) test -tags conformance -count=1 -timeout 30m -v ./conformance/ucxlab

bench-ucx: $(BUILD)/reachwire
	conformance/ucxlab/ucxlab targets $<

# SEED=... repeats a run.
conformance-ucx:
	conformance/ucxlab/fresh 80

# The short runs have a fixed seed, so that CI is repeatable.
conformance-ucx-short conformance-corruptions-short: export SEED ?= 2

conformance-ucx-short:
	conformance/ucxlab/fresh 8

conformance-fixes:
	$(LAB_TEST) -run OfferedSettings

conformance-fixes-short:
	$(LAB_TEST) -run OfferedSettings -short

# A scenario takes one to three minutes. These are a yes, a refusal by UCX, and a refusal by the wire.
SCENARIOS ?= policy-routing ecmp table-without-rule
conformance-softroce:
	rm -rf $(BUILD)/softroce
	conformance/softroce/record $(BUILD)/softroce $(SCENARIOS)
	REACHWIRE_SOFTROCE_RECORDINGS=$(abspath $(BUILD)/softroce) $(GO) test -count=1 -run RecordedSoftRoCE ./wireup ./fabric/pair

conformance-corruptions:
	$(LAB_TEST) -run CorruptedAddresses

conformance-corruptions-short:
	$(LAB_TEST) -run CorruptedAddresses -short
