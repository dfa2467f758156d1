# shellcheck shell=bash
# Sourced by the scripts of this folder. They take the command from $REACHWIRE.
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
reachwire=${REACHWIRE:-$here/../../build/reachwire}
unset "${!OTEL_@}"

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# expect WHAT GOT WANT
expect() {
	[[ $2 == "$3" ]] || fail "$1: got '$2', want '$3'"
	echo "ok: $1: $2"
}

# within SECONDS COMMAND...: waits until COMMAND succeeds.
within() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		((SECONDS < deadline)) || fail "timed out waiting for: $*"
		sleep 0.3
	done
}

# verdict ARGUMENT...: prints the status of "reachwire health", its exit status, and its finding codes.
# The report is kept in report.json.
verdict() {
	local status=0
	"$reachwire" health --json "$@" >report.json || status=$?
	jq -r --arg status "$status" '[.status, $status] + ([.findings[].code] | unique) | join(" ")' report.json
}
