# shellcheck shell=bash
# Builds weirctl, and installs what its page's linters and tests need.

source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

# Puts it on the sandbox's PATH.
install_weirctl() {
	need_programs make:build-essential cc:build-essential npm
	[[ -f /usr/include/microhttpd.h ]] || install_packages libmicrohttpd-dev
	say "building weirctl"
	make_in weirctl weirctl/Makefile install DESTDIR="$sandbox/install"
}

# Exports WEIR_NODE_MODULES: all the packages of weirctl's lock file, fetched once.
need_node_modules() {
	local dir fresh

	need_programs npm
	dir=$(cache_directory)/node-$(cksum <"$top/weirctl/package-lock.json" | cut -d' ' -f1)
	if [[ ! -d $dir ]]; then
		say "installing packages from npm into $dir"
		mkdir -p "${dir%/*}"
		fresh=$(mktemp -d "$dir.XXXXXX")
		cp "$top"/weirctl/package{,-lock}.json "$fresh"
		npm ci --prefix "$fresh" --ignore-scripts --loglevel=error >&2
		chmod 755 "$fresh"
		# Another script may have been first.
		mv -T "$fresh" "$dir" 2>/dev/null || rm -rf "$fresh"
	fi
	export WEIR_NODE_MODULES=$dir/node_modules
}

# Puts postgres_exporter on PATH.  Its package is only unpacked, as installing it starts a service.
need_exporter() {
	local package=prometheus-postgres-exporter dir

	dir=$(cache_directory)/$package
	if ! have "$package" && [[ ! -x $dir/usr/bin/$package ]]; then
		prepare_to_install "$package"
		say "unpacking $package into $dir"
		mkdir -p "$dir"
		(cd "$dir" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" &&
			dpkg --extract "$package"_*.deb .)
	fi
	PATH=$PATH:$dir/usr/bin
}

# prepare_monitoring_tests TEST...: sets up what those of them need that are named monitor_*.
prepare_monitoring_tests() {
	[[ " $* " != *' monitor_exporter '* ]] || need_exporter
	[[ " $* " != *' monitor_page '* ]] || need_node_modules
	[[ " $* " != *' monitor_'* ]] || install_weirctl
}
