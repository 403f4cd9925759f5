# shellcheck shell=bash
# Runs the paper's applications amid other work, pastes the first three calls of weir.advise(), and
# runs them again.  It fails unless those calls serve every one of the applications' statements.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

readonly advice_transactions=5000

advice_psql() {
	PGOPTIONS='-c client_min_messages=warning' psql --no-psqlrc --quiet --set ON_ERROR_STOP=on "$@"
}

advice_value() {
	advice_psql --tuples-only --no-align --command "$1"
}

# send_mixed_workload PROTOCOL: one script in ten is the noise, which has twelve statements.
send_mixed_workload() {
	local paper=$top/bench/workloads/paper pattern=%:20:%:5:% junctions pages people

	[[ $1 != simple ]] || pattern="'$pattern'"
	IFS='|' read -r junctions pages people < <(advice_value 'TABLE extent')
	advice_value 'SELECT pg_stat_statements_reset()' >/dev/null
	pgbench --no-vacuum --random-seed 1 --protocol "$1" --transactions "$advice_transactions" \
		--define "junctions=$junctions" --define "pages=$pages" --define "people=$people" \
		--define "pattern=$pattern" --file "$paper/trajectory.pgbench@3" \
		--file "$paper/portal.pgbench@3" --file "$paper/spam.pgbench@3" \
		--file "$top/bench/advice/noise.pgbench@1" >"$sandbox/pgbench.log" 2>&1 ||
		die "$(<"$sandbox/pgbench.log")"
}

measure_advice_for() {
	printf '\n== advice, for %s statements\n' "$1"
	send_mixed_workload "$1"
	advice_psql --file "$top/bench/advice/follow.sql"
	send_mixed_workload "$1"
	advice_psql --file "$top/bench/advice/report.sql"
}

# Uses a cluster of its own in the current sandbox, five ports after the usual one.
measure_advice() {
	local -x PGPORT=$((PGPORT + 5))
	local scale=${SCALES:-1}

	stop_cluster advice
	rm -rf "$sandbox"/run/advice{,.log}
	create_cluster advice "shared_preload_libraries = 'weir, pg_stat_statements'" \
		'shared_buffers = 2GB' 'weir.memory = 1GB' 'max_wal_size = 8GB' 'autovacuum = off'
	start_cluster advice
	advice_psql --set "scale=${scale%%[ ,]*}" --file "$top/bench/workloads/paper/load.sql" \
		--file "$top/bench/advice/load.sql"
	measure_advice_for prepared
	measure_advice_for simple
	stop_cluster advice
	rm -rf "$sandbox/run/advice"
}
