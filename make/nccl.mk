CONFORMANCE += conformance-nccl conformance-nccl-fixes
CONFORMANCE_SHORT += conformance-nccl-short conformance-nccl-fixes-short

.PHONY: conformance-nccl conformance-nccl-short conformance-nccl-fixes conformance-nccl-fixes-short

# SEED=... repeats a run.
conformance-nccl:
	conformance/nccllab/fresh 40 2.32.3 2.22.3

conformance-nccl-short: export SEED ?= 5
conformance-nccl-short:
	conformance/nccllab/fresh 4

NCCL_LAB_TEST = $(GO) test -tags conformance -count=1 -timeout 60m -v ./conformance/nccllab

conformance-nccl-fixes:
	$(NCCL_LAB_TEST)

conformance-nccl-fixes-short:
	$(NCCL_LAB_TEST) -short
