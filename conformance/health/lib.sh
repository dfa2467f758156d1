# shellcheck shell=bash
# Sourced by the scripts of this folder.
# shellcheck source=conformance/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"

# verdict ARGUMENT...: prints the status of "reachwire health", its exit status, and its finding codes.
# The report is kept in report.json.
verdict() {
	local status=0
	"$reachwire" health --json "$@" >report.json || status=$?
	jq -r --arg status "$status" '[.status, $status] + ([.findings[].code] | unique) | join(" ")' report.json
}
