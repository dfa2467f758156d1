# FUZZTIME is for each target: a duration, or 1000x for that many inputs.
# FUZZ narrows the native targets to those whose "PACKAGE NAME" matches.
FUZZTIME ?= 1m
FUZZ ?= .

CONFORMANCE += conformance-mutants

.PHONY: fuzz fuzz-go conformance-mutants

# A recipe of its own reads FUZZERS, since files after this one add to it too.
fuzz:
	$(MAKE) -k fuzz-go $(FUZZERS)

fuzz-go:
	GO='$(GO)' conformance/fuzz/native '$(FUZZTIME)' '$(FUZZ)'

conformance-mutants:
	$(GO) run ./conformance/fuzz/mutate
