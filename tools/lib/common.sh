# shellcheck shell=bash
# What every script needs: strict mode, the source tree's path and messages.

set -euo pipefail
shopt -s nullglob
umask 022

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034
readonly top

# The builds that scripts start are not part of the make that started the script.
unset MAKEFLAGS MAKELEVEL MFLAGS DESTDIR

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

is_root() {
	((EUID == 0))
}

# Where downloads are kept.  Root's home is closed to the user that the server will run as.
cache_directory() {
	if is_root; then
		echo "${WEIR_CACHE:-/var/cache/weir}"
	else
		echo "${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}"
	fi
}

# Prints the comment that opens the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}
