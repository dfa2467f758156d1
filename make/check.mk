BENCHES += bench-check

.PHONY: bench-check
bench-check: $(BUILD)/reachwire
	$(GO) run ./conformance/pair/bench $<
