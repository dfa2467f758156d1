BENCHES += bench-logs

.PHONY: bench-logs
bench-logs: $(BUILD)/reachwire
	$(GO) run ./conformance/logs/bench $<
