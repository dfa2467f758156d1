CONFORMANCE += conformance-release

.PHONY: conformance-release

# Needs the git history.
conformance-release: libreachwire
	conformance/release $(BUILD)
