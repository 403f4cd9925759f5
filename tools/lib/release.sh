# shellcheck shell=bash
# Builds the release that the upgrade test starts from.

source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

# weir 0.1.0
readonly release_commit=e1188a3d5e66b4456964a0cc41afbada9fd6c817

# Exports WEIR_RELEASE, the DESTDIR into which that release was installed; or else WEIR_NO_RELEASE,
# the reason why it was not.  The tests cannot build it, as their copy of the tree has no history.
install_release() {
	local dir=$sandbox/build/release-${release_commit:0:7} error

	if ! error=$(git -C "$top" cat-file -e "$release_commit^{commit}" 2>&1); then
		export WEIR_NO_RELEASE="git cannot give weir 0.1.0, commit ${release_commit:0:7}, from this tree: ${error%%$'\n'*}"
		[[ -z ${WEIR_REQUIRE_CLIENTS-} ]] || die "$WEIR_NO_RELEASE"
		return
	fi
	say "building weir 0.1.0"
	mkdir -p "$dir"
	# The files get the commit's time, so a build that was kept stays current.
	git -C "$top" archive "$release_commit" | tar -x -C "$dir"
	export WEIR_RELEASE=$sandbox/release
	make --silent --jobs "$(nproc)" -C "$dir" COPT='-O0 -g0' WERROR= install DESTDIR="$WEIR_RELEASE"
}
