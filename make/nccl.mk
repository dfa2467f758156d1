CONFORMANCE += conformance-nccl
CONFORMANCE_SHORT += conformance-nccl-short

.PHONY: conformance-nccl conformance-nccl-short

# SEED=... repeats a run.
conformance-nccl:
	conformance/nccllab/fresh 40 2.32.3 2.27.3 2.22.3

conformance-nccl-short: export SEED ?= 5
conformance-nccl-short:
	conformance/nccllab/fresh 4
