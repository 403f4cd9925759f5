# shellcheck shell=bash
# Measures TPC-H's questions as continuous queries, beside REFRESH MATERIALIZED VIEW.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# Uses a database for each scale in the current sandbox's cluster, and keeps them for the next run.
measure_views() {
	local -x PGDATABASE PYTHONDONTWRITEBYTECODE=1
	local psql=(psql --no-psqlrc --quiet --set ON_ERROR_STOP=on) scales=${SCALES:-0.1 1} scale queries

	need_programs python3
	read -r -a queries <<<"${QUERIES-}"
	for scale in ${scales//,/ }; do
		[[ $scale =~ ^[0-9]+(\.[0-9]+)?$ ]] || die "\"$scale\" is not a scale"
		PGDATABASE=weir_tpch_${scale/./_}
		if [[ -n ${RELOAD-} || ! -e $sandbox/run/data/$PGDATABASE.complete ]]; then
			say "generating TPC-H's tables at scale $scale"
			rm -f "$sandbox/run/data/$PGDATABASE.complete"
			"${psql[@]}" --dbname postgres --command 'SET client_min_messages = warning' \
				--command "DROP DATABASE IF EXISTS $PGDATABASE" --command "CREATE DATABASE $PGDATABASE"
			"${psql[@]}" --command 'CREATE EXTENSION IF NOT EXISTS weir' --set "scale=$scale" \
				--file "$top/bench/tpch/tables.sql"
			touch "$sandbox/run/data/$PGDATABASE.complete"
		fi
		python3 "$top/bench/tpch/views.py" "$scale" "${ROUNDS:-5}" "${queries[@]}"
	done
}
