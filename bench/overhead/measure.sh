# shellcheck shell=bash
# Counts the instructions that statements unrelated to weir take, with the library and without.
#
# callgrind needs no hardware counters and gives the same count on a busy machine.  The difference
# between a long run and a short one leaves out connecting, and filling the caches.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

readonly short_run=200 long_run=1200 max_overhead_percent=2
readonly protocols=(prepared simple)
readonly scripts=("$top/bench/overhead/lookup.pgbench" "$top/bench/workloads/paper/floor.pgbench")

# run_under_callgrind LIBRARIES: leaves a count for each backend, and a log that says whose it is.
run_under_callgrind() {
	local script protocol length

	configure_cluster overhead "shared_preload_libraries = '$1'"
	start_cluster overhead -p "$sandbox/run/callgrind" --timeout 300
	psql --no-psqlrc --quiet --output /dev/null --command 'TABLE unrelated'
	[[ -z $1 ]] || psql --no-psqlrc --quiet --output /dev/null --command "SELECT weir.sync('2 min')"
	for script in "${scripts[@]}"; do
		for protocol in "${protocols[@]}"; do
			for length in "$short_run" "$long_run"; do
				PGAPPNAME=run-$1-${script##*/}-$protocol-$length pgbench --no-vacuum --random-seed 1 \
					--protocol "$protocol" --transactions "$length" --file "$script" \
					>"$sandbox/pgbench.log" 2>&1 || die "$(<"$sandbox/pgbench.log")"
			done
		done
	done
	stop_cluster overhead
}

# instructions_of_run APPLICATION_NAME
instructions_of_run() {
	local pid count total=0

	while read -r pid; do
		count=$(sed -n 's/^totals: //p' "$sandbox/run/callgrind.$pid")
		((total += count))
	done < <(sed -n "s/^\([0-9]*\) LOG: .* application_name=$1\$/\1/p" "$sandbox/run/overhead.log")
	((total > 0)) || die "callgrind counted nothing for $1"
	echo "$total"
}

# instructions_per_statement LIBRARIES SCRIPT PROTOCOL
instructions_per_statement() {
	local short long

	short=$(instructions_of_run "run-$1-$2-$3-$short_run") || return
	long=$(instructions_of_run "run-$1-$2-$3-$long_run") || return
	echo $(((long - short) / (long_run - short_run)))
}

print_overhead() {
	local script protocol without with

	printf '\n== instructions for a statement unrelated to weir\n'
	printf '%-10s %-9s %11s %11s %8s %7s\n' statement protocol 'not loaded' 'with weir' more target
	for script in "${scripts[@]##*/}"; do
		for protocol in "${protocols[@]}"; do
			without=$(instructions_per_statement '' "$script" "$protocol")
			with=$(instructions_per_statement weir "$script" "$protocol")
			awk -v name="${script%.*}" -v protocol="$protocol" -v without="$without" -v with="$with" \
				-v target="$max_overhead_percent" 'BEGIN {
					more = 100 * (with - without) / without
					printf "%-10s %-9s %11d %11d %7.2f%%   <= %g%% %s\n", name, protocol, without,
						with, more, target, more <= target ? "met" : "MISSED"
				}'
		done
	done
}

# Uses a cluster of its own in the current sandbox, on the port after the usual one.
measure_overhead() {
	local -x PGPORT=$((PGPORT + 1))

	say "counting instructions under callgrind"
	stop_cluster overhead
	rm -rf "$sandbox"/run/{overhead,overhead.log,callgrind.*}
	create_cluster overhead 'autovacuum = off' 'jit = off' 'log_connections = on' \
		"log_line_prefix = '%p '"
	start_cluster overhead
	PGOPTIONS='-c client_min_messages=warning' psql --no-psqlrc --quiet --output /dev/null \
		--set ON_ERROR_STOP=on --file "$top/bench/overhead/load.sql"
	stop_cluster overhead

	# pg_ctl takes a program to start, but no arguments to put before the server's.
	cat >"$sandbox/run/callgrind" <<-'EOT'
		#!/bin/sh
		exec valgrind --quiet --tool=callgrind --toggle-collect=PostgresMain \
			--callgrind-out-file="$0.%p" postgres "$@"
	EOT
	chmod 755 "$sandbox/run/callgrind"

	run_under_callgrind ''
	run_under_callgrind weir
	print_overhead
}
