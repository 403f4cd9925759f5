# shellcheck shell=bash
# Installs the client libraries that tests drive, and the extensions that they run weir beside.

source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

# Prints the packages that the TAP test of that name needs and the system lacks.
# shellcheck disable=SC2154
missing_clients() {
	local name

	case $1 in
		*_psycopg) /usr/bin/python3 -c 'import psycopg' 2>/dev/null || echo python3-psycopg ;;
		*_jdbc)
			[[ -f /usr/share/java/postgresql.jar ]] || echo libpostgresql-jdbc-java
			have javac || echo default-jdk-headless
			;;
		*_spark)
			[[ -f /usr/share/java/postgresql.jar ]] || echo libpostgresql-jdbc-java
			have java || echo default-jre-headless
			;;
		*_odbc)
			[[ -f /usr/include/sqlext.h ]] || echo unixodbc-dev
			grep -qsF '[PostgreSQL ANSI]' /etc/odbcinst.ini || echo odbc-postgresql
			;;
		*_pgbouncer) have pgbouncer || [[ -x /usr/sbin/pgbouncer ]] || echo pgbouncer ;;
		extensions)
			for name in pgaudit pglogical pg_repack pg_partman pg_cron hll tdigest; do
				[[ -f $pg_sharedir/extension/$name.control ]] || echo "postgresql-$pg_major-${name#pg_}"
			done
			[[ -f $pg_sharedir/extension/postgis.control ]] ||
				printf '%s\n' "postgresql-$pg_major-postgis-3"{,-scripts}
			;;
		monitor_page) have chromium || echo chromium ;;
		packages)
			have dh || echo debhelper
			have git || echo git
			have help2man || echo help2man
			have npm || echo npm
			[[ -f /usr/include/microhttpd.h ]] || echo libmicrohttpd-dev
			;;
		upgrade) have git || echo git ;;
		*_sqlsmith) have sqlsmith || echo sqlsmith ;;
	esac
}

# want_clients TEST...: a test whose client cannot be installed skips itself.
want_clients() {
	local name missing

	if [[ $* == *_spark* ]]; then
		WEIR_SPARK_PYTHON=$("$top/tools/conda-spark") || say "the test of Spark will be skipped"
		export WEIR_SPARK_PYTHON
	fi
	mapfile -t missing < <(for name; do missing_clients "$name"; done)
	((${#missing[@]} > 0)) || return 0
	if ! (install_packages "${missing[@]}"); then
		say "tests that need these will be skipped: ${missing[*]}"
	elif [[ ${missing[*]} == *pgbouncer* && -d /run/systemd/system ]]; then
		# Its package starts a service, which nobody asked for.
		as_root systemctl disable --now pgbouncer >&2 || true
	fi
}

# Adds conda-forge's pgvector to the sandbox's installation, unless that has one.
# shellcheck disable=SC2154
install_pgvector() {
	local prefix

	[[ ! -f $pg_sharedir/extension/vector.control ]] || return 0
	prefix=$("$top/tools/conda-pgvector" "$pg_major") || return 0
	cp "$prefix/lib/vector.so" "$sandbox/install$pg_libdir"
	cp "$prefix"/share/extension/vector* "$sandbox/install$pg_sharedir/extension"
}
