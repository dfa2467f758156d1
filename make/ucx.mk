BENCHES += bench-ucx
CONFORMANCE += conformance-ucx
CONFORMANCE_SHORT += conformance-ucx-short

.PHONY: bench-ucx conformance-ucx conformance-ucx-short

bench-ucx: $(BUILD)/reachwire
	conformance/ucxlab/ucxlab targets $<

# SEED=... repeats a run.
conformance-ucx:
	conformance/ucxlab/fresh 80

conformance-ucx-short:
	conformance/ucxlab/fresh 8
