health_rigs := $(addprefix conformance-health-,prometheus slurm opensm)

BENCHES += bench-monitor
CONFORMANCE += $(health_rigs) conformance-health-softroce conformance-health-soak
CONFORMANCE_SHORT += conformance-health-prometheus conformance-health-slurm

.PHONY: bench-monitor $(health_rigs) conformance-health-softroce conformance-health-soak

bench-monitor: $(BUILD)/reachwire
	python3 -B conformance/health/bench.py $<

conformance-health-soak: $(BUILD)/reachwire
	python3 -B conformance/health/bench.py $< --soak

$(health_rigs): conformance-health-%: $(BUILD)/reachwire
	REACHWIRE=$(abspath $<) conformance/health/$*

conformance-health-softroce: $(BUILD)/reachwire $(BUILD)/hold_qps
	VM_TIMEOUT=900 conformance/softroce/vm conformance/health/softroce

$(BUILD)/hold_qps: conformance/health/hold_qps.c
	mkdir -p $(BUILD)
	$(CC) -Wall -Wextra -Werror -o $@ $< -libverbs
