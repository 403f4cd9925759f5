# shellcheck shell=bash
# Finds PostgreSQL and other programs, and installs those that Debian or Ubuntu can supply.

[[ -z ${oldest_major-} ]] || return 0
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

readonly oldest_major=15

as_root() {
	if is_root; then "$@"; else sudo "$@"; fi
}

# Stops, naming the packages given, unless we are able to install them.
prepare_to_install() {
	have apt-get || die "please install the equivalent of these Debian packages: $*"
	if ! is_root && ! { have sudo && { sudo -n true 2>/dev/null || sudo -v; }; }; then
		die "packages are missing; as root, run: apt-get install $*"
	fi
	if [[ -z ${package_lists_updated-} ]]; then
		say "updating the package lists, in order to install: $*"
		as_root apt-get -qq update >&2 || say "continuing with the lists at hand"
		package_lists_updated=yes
	fi
}

install_packages() {
	prepare_to_install "$@"
	say "installing missing packages: $*"
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get -qq install --no-install-recommends --no-upgrade "$@" >&2
}

# need_programs PROGRAM[:PACKAGE]...
need_programs() {
	local need missing=()

	for need; do
		have "${need%:*}" || missing+=("${need#*:}")
	done
	((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

major_of() {
	"$1" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# Does this pg_config belong to a server that we can build against and run?
is_usable() {
	have "$1" && "$1" --version &>/dev/null && (($(major_of "$1") >= oldest_major)) &&
		[[ -x $("$1" --bindir)/postgres && -f $("$1" --pgxs) &&
			-f $("$1" --includedir-server)/postgres.h ]]
}

first_usable_pg_config() {
	local candidate

	for candidate in pg_config /usr/lib/postgresql/*/bin/pg_config; do
		is_usable "$candidate" && command -v "$candidate" && return
	done
	return 1
}

# The newest major version that is installed in part, or else the distribution's own.
packaged_major() {
	local server major=0

	for server in /usr/lib/postgresql/*/bin/postgres; do
		major=$(cut -d/ -f5 <<<"$server")
	done
	if ((major < oldest_major)); then
		major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
	fi
	echo "${major:-0}"
}

install_postgres() {
	local major status=0 no_cluster=/etc/postgresql-common/createcluster.d/weir-setup.conf

	prepare_to_install postgresql postgresql-server-dev-all
	major=$(packaged_major)
	((major >= oldest_major)) ||
		die "this system packages no PostgreSQL $oldest_major or later; install one and set PG_CONFIG"

	# The server's package would otherwise create a cluster and start it.
	as_root mkdir -p "${no_cluster%/*}"
	echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
	install_packages "postgresql-$major" "postgresql-server-dev-$major" || status=$?
	as_root rm "$no_cluster"
	return "$status"
}

# Sets PG_CONFIG, pg_major and the pg_*dir variables.
# shellcheck disable=SC2034
need_postgres() {
	if [[ ${PG_CONFIG:-pg_config} != pg_config ]]; then
		is_usable "$PG_CONFIG" ||
			die "$PG_CONFIG is not that of a PostgreSQL $oldest_major or later with server and headers"
		PG_CONFIG=$(realpath --no-symlinks "$(command -v "$PG_CONFIG")")
	elif ! PG_CONFIG=$(first_usable_pg_config); then
		install_postgres
		PG_CONFIG=$(first_usable_pg_config) || die "no usable PostgreSQL was found; set PG_CONFIG"
	fi
	export PG_CONFIG

	pg_major=$(major_of "$PG_CONFIG")
	pg_bindir=$("$PG_CONFIG" --bindir)
	pg_libdir=$("$PG_CONFIG" --pkglibdir)
	pg_sharedir=$("$PG_CONFIG" --sharedir)
	pg_testdir=$(dirname "$("$PG_CONFIG" --pgxs)")/../test

	# A conda installation keeps its compiler beside the server.
	PATH=$pg_bindir:$PATH
}

need_compiler() {
	local compiler

	read -r compiler _ < <("$PG_CONFIG" --cc)
	need_programs make:build-essential "$compiler:build-essential"
	# Debian's server headers include ICU's, but their package does not depend on them.
	if [[ $pg_bindir == /usr/lib/postgresql/* && ! -e /usr/include/unicode/ucol.h ]]; then
		install_packages libicu-dev
	fi
}

# Sets pg_perldir to PostgreSQL's TAP modules.  Builds that ship none borrow the distribution's.
# shellcheck disable=SC2034
need_tap_modules() {
	local dir

	need_programs prove:perl
	perl -MIPC::Run -e1 2>/dev/null || install_packages libipc-run-perl
	for dir in "$pg_testdir/perl" /usr/lib/postgresql/*/lib/pgxs/src/test/perl; do
		if [[ -f $dir/PostgreSQL/Test/Cluster.pm ]]; then
			pg_perldir=$dir
			return
		fi
	done
	[[ -z ${1-} ]] || die "the PostgreSQL::Test Perl modules were not found"
	install_postgres
	need_tap_modules again
}
