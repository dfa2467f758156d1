DIST := $(BUILD)/dist
DIST_ARCHES := amd64 arm64
NFPM ?= $(or $(shell command -v nfpm),$(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0)

CONFORMANCE += conformance-importer conformance-install conformance-limits
CONFORMANCE_SHORT += conformance-importer

.PHONY: dist dist-commands generate conformance-importer conformance-install conformance-limits

dist-commands:
	for arch in $(DIST_ARCHES); do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build -trimpath -buildvcs=auto -ldflags='-s -w' \
			-o $(DIST)/reachwire-linux-$$arch ./cmd/reachwire || exit; \
	done

dist: dist-commands
	rm -f $(DIST)/*.deb $(DIST)/*.rpm
	GO='$(GO)' MAKE='$(MAKE)' NFPM='$(NFPM)' deploy/packages/build $(BUILD) $(CABI_VERSION) $(DIST_ARCHES)
	cd $(DIST) && sha256sum reachwire* >SHA256SUMS

# Rewrites docs/findings.md and docs/schemas, and adds to testdata/promises.txt.
generate:
	UPDATE=1 $(GO) test -count 1 -run Generated ./cmd/reachwire

conformance-importer:
	GO='$(GO)' conformance/importer

conformance-install: dist
	conformance/install $(DIST)

conformance-limits: $(BUILD)/reachwire
	REACHWIRE=$(abspath $<) $(GO) test -tags conformance -count 1 -timeout 30m -v ./conformance/limits
