# shellcheck shell=bash
# Sourced by the rigs. Installs what they run into a cache outside the tree.

cache=${REACHWIRE_CACHE:-$HOME/.cache/reachwire}

# cached NAME COMMAND...: prints the folder NAME in the cache, after COMMAND FOLDER has
# filled it once. A folder that was left half filled is filled again.
cached() {
	local dir=$cache/$1
	shift
	mkdir -p "$cache"
	(
		flock 9
		if [[ ! -d $dir || -e $dir.unfinished ]]; then
			: >"$dir.unfinished"
			rm -rf "$dir"
			"$@" "$dir" >&2 9>&- || exit
			rm "$dir.unfinished"
		fi
	) 9>"$dir.lock" && echo "$dir"
}

# conda_prefix NAME PACKAGE...: prints the prefix in which those conda-forge packages are installed.
conda_prefix() { cached "$1" micromamba create -qy -c conda-forge "${@:2}" -p; }

# The releases that we hold ourselves to. internal/ucxrelease has a row for each.
# shellcheck disable=SC2034
current_ucx=1.22.0 older_ucx=(1.16.0 1.17.0 1.18.1 1.19.1 1.20.1)

# ucx_prefix VERSION: prints the prefix of that UCX release.
ucx_prefix() { conda_prefix "ucx-$1" "ucx=$1"; }

# usage STATUS: prints the comment at the top of the calling script, and exits.
usage() {
	sed -n '2,/^set/s/^# \?//p' "$0" >&2
	exit "$1"
}
