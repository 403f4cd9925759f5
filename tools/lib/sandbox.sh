# shellcheck shell=bash
# A sandbox is a directory that holds a build of weir and all that is needed to run it:
#
#   pg_config   a link to the pg_config of the installation that it was made from
#   build/      objects
#   install/    a relocated copy of that installation, with weir added
#   run/        clusters, sockets and logs; private to the server's user
#
# The functions here act on the one named by $sandbox, after need_postgres.

[[ -z ${unprivileged_user-} ]] || return 0
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# PostgreSQL refuses to run as root.
readonly unprivileged_user=nobody

# Runs a program as the server's user, in run/, since our own directory may be closed to it.
as_server() {
	local become=()

	if is_root; then
		become=(setpriv --reuid "$unprivileged_user" --regid "$(id -g "$unprivileged_user")"
			--clear-groups)
	fi
	"${become[@]}" env --chdir "$sandbox/run" HOME="$sandbox/run" TMPDIR="$sandbox/run" "$@"
}

give_to_server() {
	if is_root; then chown -R "$unprivileged_user:" "$@"; fi
}

# Fills install/DIR with links to the entries of DIR, leaving out any weir installed there.
mirror_directory() {
	mkdir -p "$sandbox/install$1"
	find "$1/" -mindepth 1 -maxdepth 1 ! -name 'weir[._-]*' ! -name extension \
		-exec ln -s -t "$sandbox/install$1" {} +
}

copy_is_relocated() {
	[[ $("$sandbox/install$pg_bindir/pg_config" --pkglibdir) -ef $sandbox/install$pg_libdir ]]
}

# conda moves programs by rewriting their built-in paths, which it pads with zeros.  That defeats
# PostgreSQL's own relocation, so move the copies in the same way.
rewrite_padded_paths() {
	local dir

	for dir in "$pg_libdir" "$pg_sharedir"; do
		OLD=$dir NEW=$sandbox/install$dir perl -0777 -pi -e '
			my $padding = "\0" x (length($ENV{NEW}) - length($ENV{OLD}));
			s/\Q$ENV{OLD}\E$padding\0/$ENV{NEW}\0/g' "$@"
	done
}

copy_installation() {
	local dir program copies=()

	rm -rf "$sandbox/install"
	for dir in "$pg_bindir" "$pg_libdir" "$pg_sharedir" "$pg_sharedir/extension"; do
		mirror_directory "$dir"
	done
	# These find the rest of the installation from their own real path.
	for program in "$pg_bindir"/{postgres,initdb,pg_ctl,pg_config,pg_upgrade}; do
		[[ -e $program ]] || continue
		cp --remove-destination "$program" "$sandbox/install$program"
		copies+=("$sandbox/install$program")
	done
	copy_is_relocated || rewrite_padded_paths "${copies[@]}"
	copy_is_relocated || die "the PostgreSQL in $pg_bindir cannot be relocated to $sandbox"
}

create_sandbox() {
	mkdir -p "$sandbox/run"
	chmod 755 "$sandbox"
	chmod 700 "$sandbox/run"
	give_to_server "$sandbox/run"
	as_server test -r "$pg_sharedir/postgres.bki" -a -w "$sandbox/run" ||
		die "the server's user must be able to reach $sandbox and $pg_sharedir"
	copy_installation
	ln -sfn "$PG_CONFIG" "$sandbox/pg_config"
}

# Points PATH and libpq at the sandbox, and at nothing that the caller's environment names.
enter_sandbox() {
	local name

	for name in $(compgen -e); do
		case $name in
			PG_*) ;;
			PG* | LC_* | LANGUAGE) unset "$name" ;;
		esac
	done
	export PATH=$sandbox/install$pg_bindir:$PATH LANG=C.UTF-8
	export PGHOST=$sandbox/run PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

# enter_temporary_sandbox [KEPT]: makes a sandbox that lasts as long as this script.  It builds in
# the sandbox KEPT, if one is named.
# shellcheck disable=SC2120
enter_temporary_sandbox() {
	sandbox=$(mktemp -d --tmpdir weir.XXXXXX)
	trap leave_temporary_sandbox EXIT
	create_sandbox
	enter_sandbox
	if [[ -n ${1-} ]]; then
		mkdir -p "$1/build"
		ln -s "$1/build" "$sandbox/build"
	fi

	# No trap runs on SIGKILL, so another process stands by.
	# shellcheck disable=SC2016
	setsid bash -c 'tail --pid "$1" -f /dev/null; "$2" destroy "$3"' - \
		$$ "$top/tools/sandbox" "$sandbox" </dev/null &>/dev/null &
}

leave_temporary_sandbox() {
	trap '' INT TERM HUP PIPE
	stop_all_clusters
	if declare -F save_logs >/dev/null; then save_logs || true; fi
	rm -rf "$sandbox"
}

# make_in DIR MAKEFILE [ARGUMENT...]: builds in build/DIR, afresh if the flags have changed.
make_in() {
	local dir=$sandbox/build/$1 source=$top flags="$top ${COPT-} ${WERROR-} ${ASSERTS-}"

	if [[ ! -f $dir/flags || $(<"$dir/flags") != "$flags" ]]; then
		rm -rf "$dir"
		mkdir -p "$dir"
		echo "$flags" >"$dir/flags"
	fi
	# make cannot cope with spaces and the like in a path.
	if [[ $top == *[^[:alnum:]/._-]* ]]; then
		source=$sandbox/build/source
		ln -sfn "$top" "$source"
	fi
	make --silent --keep-going --jobs "$(nproc)" --output-sync -C "$dir" -f "$source/$2" \
		ASSERTS="${ASSERTS-}" "${@:3}"
}

build_weir() {
	say "building weir for $("$PG_CONFIG" --version)"
	make_in weir Makefile all
}

install_weir() {
	make_in weir Makefile install DESTDIR="$sandbox/install"
}

# Builds the benchmark driver and runs it with the arguments given.
run_driver() {
	make_in driver bench/driver/Makefile && "$sandbox/build/driver/weir_bench" "$@"
}

# create_cluster NAME [SETTING...]
create_cluster() {
	local data=$sandbox/run/$1

	as_server initdb --pgdata "$data" --username postgres --auth trust --encoding UTF8 \
		--no-locale --no-sync >/dev/null
	configure_cluster "$1" "listen_addresses = ''" "unix_socket_directories = '$sandbox/run'" \
		"port = $PGPORT" "shared_preload_libraries = 'weir'" 'fsync = off' "${@:2}"
}

# configure_cluster NAME SETTING...
configure_cluster() {
	printf '%s\n' "${@:2}" | as_server tee -a "$sandbox/run/$1/postgresql.conf" >/dev/null
}

cluster_is_running() {
	as_server pg_ctl status --pgdata "$sandbox/run/$1" &>/dev/null
}

# start_cluster NAME [PG_CTL_OPTION...]
start_cluster() {
	local log=$sandbox/run/$1.log

	as_server pg_ctl start --silent --pgdata "$sandbox/run/$1" --log "$log" "${@:2}" || {
		tail -n 20 "$log" >&2
		die "the server did not start"
	}
}

# stop_cluster NAME: fails if it took more than a fast shutdown.
stop_cluster() {
	cluster_is_running "$1" || return 0
	as_server pg_ctl stop --silent --pgdata "$sandbox/run/$1" --mode fast --timeout 30 && return
	as_server pg_ctl stop --silent --pgdata "$sandbox/run/$1" --mode immediate
	return 1
}

# stop_all_clusters [DIR]: this includes any that a TAP test left behind.
# shellcheck disable=SC2120
stop_all_clusters() {
	local pid_file

	while IFS= read -r -d '' pid_file; do
		as_server pg_ctl stop --silent --pgdata "${pid_file%/*}" --mode immediate 2>/dev/null || true
	done < <(find "${1:-$sandbox/run}" -name postmaster.pid -print0)
}

# Takes up a sandbox that tools/sandbox made, with the PostgreSQL that it was made from.
open_sandbox() {
	local origin

	sandbox=$(realpath -m "$1")
	[[ -L $sandbox/pg_config && -d $sandbox/run ]] || die "$sandbox is not a sandbox"
	origin=$(readlink "$sandbox/pg_config")
	PG_CONFIG=$origin
	need_postgres
	enter_sandbox
}

open_or_create_sandbox() {
	if [[ ! -L $1/pg_config ]]; then
		[[ ! -e $1 || -z $(ls -A "$1") ]] || die "$1 is neither empty nor a sandbox"
		sandbox=$(realpath -m "$1")
		need_postgres
		need_compiler
		create_sandbox
	elif [[ ${PG_CONFIG:-pg_config} != pg_config && ! $1/pg_config -ef $(command -v "$PG_CONFIG") ]]; then
		die "$1 was made with $(readlink "$1/pg_config"), not with $PG_CONFIG"
	fi
	open_sandbox "$1"
}
