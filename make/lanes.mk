CONFORMANCE += conformance-wireuptest
CONFORMANCE_SHORT += conformance-wireuptest

.PHONY: conformance-wireuptest

conformance-wireuptest:
	conformance/lanes/outside
