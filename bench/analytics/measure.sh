# shellcheck shell=bash
# Measures undeclared queries beside heap and DuckDB.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# Uses a database of its own in the current sandbox's cluster, and keeps it for the next run.
measure_analytics() {
	local -x PGDATABASE=weir_analytics PYTHONDONTWRITEBYTECODE=1
	local files=$sandbox/run/analytics_files duckdb queries

	need_programs python3
	duckdb=$(find_duckdb) || say "there is no duckdb, and micromamba did not fetch it: skipping it"
	read -r -a queries <<<"${QUERIES-}"
	if [[ -n ${RELOAD-} || ! -e $files/loaded ]]; then
		say "generating tables"
		rm -rf "$files"
		as_server mkdir "$files"
		psql --no-psqlrc --quiet --dbname postgres --set ON_ERROR_STOP=on \
			--command 'SET client_min_messages = warning' \
			--command "DROP DATABASE IF EXISTS $PGDATABASE" --command "CREATE DATABASE $PGDATABASE"
		python3 "$top/bench/analytics/load.py" "$files" "$duckdb"
		touch "$files/loaded"
	fi
	python3 "$top/bench/analytics/queries.py" "$duckdb" "$files" "${ROUNDS:-5}" "${queries[@]}"
	((${#queries[@]} > 0)) || python3 "$top/bench/analytics/scaling.py" "$files" "${ROUNDS:-5}"
}
