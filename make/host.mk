BENCHES += bench-snapshot
CONFORMANCE += conformance-host

.PHONY: bench-snapshot conformance-host

bench-snapshot:
	@$(GO) test ./host -run '^$$' -bench '^BenchmarkDecode$$' | awk '/^BenchmarkDecode/ { us[n++] = $$3 / 1000 } END { \
		if (n != 3) exit 1; \
		best = us[1] < us[2] ? us[1] : us[2]; \
		printf "decode an 8-rail snapshot: %.0f us, encoding/json into any %.0f us, into a Host %.0f us, %.1fx as fast, target 2x: %s\n", \
			us[0], us[1], us[2], best / us[0], (best >= 2 * us[0] ? "met" : "missed"); \
		exit best < 2 * us[0] }'

conformance-host: $(BUILD)/reachwire
	conformance/host/softroce $<
