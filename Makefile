# Each part of the product keeps its own rules in make/*.mk, and adds them to the
# lists BUILDS, TESTS, LINTS, BENCHES, CONFORMANCE and CONFORMANCE_SHORT.
GO ?= go
BUILD := build
.DEFAULT_GOAL := all

include $(sort $(wildcard make/*.mk))

.PHONY: all test race lint bench conformance conformance-short clean $(BUILD)/reachwire

all: $(BUILD)/reachwire $(BUILDS)

$(BUILD)/reachwire:
	CGO_ENABLED=0 $(GO) build -o $@ ./cmd/reachwire

# Needs only Go and a C compiler. A first run is mostly compiling, which GOGC shortens. vet is left to lint.
test: $(TESTS)
	GOGC=400 $(GO) test -vet=off ./...

race:
	$(GO) test -vet=off -race ./...

# golangci-lint caches findings by content but under absolute paths, so checkouts must not share a cache.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/$(BUILD)/lint-cache
lint: $(LINTS)
	$(GO) vet ./...
	GOOS=darwin CGO_ENABLED=0 $(GO) vet ./cmd/reachwire
	golangci-lint run
	git grep -lIE '^#!.*\b(ba)?sh\b' -- ':!*.md' ':!*.txtar' ':!*.go' | xargs shellcheck -x
	ruff check .

# These run real UCX, kernels and servers, and need root: see docs/conformance.md.
bench:
	$(MAKE) -k $(BENCHES)
conformance: $(CONFORMANCE)
conformance-short: $(CONFORMANCE_SHORT)

clean:
	rm -rf $(BUILD)
