# shellcheck shell=bash
# Measures what the monitor costs the work that it watches.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/weirctl.sh"

# Uses a database of its own in the current sandbox's cluster.
measure_watching() {
	local -x PGOPTIONS='-c client_min_messages=warning' PGDATABASE=weir_watching
	local workloads status=0

	need_programs python3
	install_weirctl
	read -r -a workloads <<<"${QUERIES-}"
	dropdb --if-exists --force "$PGDATABASE"
	createdb "$PGDATABASE"
	psql --no-psqlrc --quiet --output /dev/null --set ON_ERROR_STOP=on \
		--file "$top/bench/watching/load.sql"
	python3 "$top/bench/watching/watching.py" "${ROUNDS:-150}" "${workloads[@]}" || status=$?
	dropdb --force "$PGDATABASE"
	return "$status"
}
