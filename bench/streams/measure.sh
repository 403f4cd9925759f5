# shellcheck shell=bash
# Measures ingest into streams, in a cluster whose commits are durable.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# Prints the path of DuckDB's command-line program, fetched once from conda-forge if need be.
find_duckdb() {
	local prefix

	prefix=$(cache_directory)/duckdb
	command -v duckdb && return
	if [[ ! -x $prefix/bin/duckdb ]] && have micromamba; then
		say "installing DuckDB from conda-forge into $prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels \
			--channel conda-forge duckdb-cli >&2 || true
	fi
	[[ -x $prefix/bin/duckdb ]] && echo "$prefix/bin/duckdb"
}

# Uses a cluster of its own in the current sandbox, two ports after the usual one.
measure_streams() {
	local -x PGPORT=$((PGPORT + 2))
	local files=$sandbox/run/stream_files duckdb status=0

	duckdb=$(find_duckdb) || say "there is no duckdb, and micromamba did not fetch it: skipping it"
	stop_cluster streams
	rm -rf "$sandbox"/run/{streams,streams.log} "$files"
	as_server mkdir "$files"
	create_cluster streams 'fsync = on' 'shared_buffers = 1GB' 'max_wal_size = 8GB' \
		'checkpoint_timeout = 1d' 'weir.memory = 32MB'
	start_cluster streams

	say "generating events"
	psql --no-psqlrc --quiet --output /dev/null --set ON_ERROR_STOP=on \
		--file "$top/bench/streams/load.sql"
	run_driver --streams "$files" ${duckdb:+--duckdb "$duckdb"} ${ROUNDS:+--rounds "$ROUNDS"} ||
		status=$?
	stop_cluster streams
	rm -rf "$sandbox/run/streams" "$files"
	return "$status"
}
