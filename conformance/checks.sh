# shellcheck shell=bash
# Sourced by the rigs in the folders below. They take the command from $REACHWIRE.
here=$(cd "$(dirname "$0")" && pwd)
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
