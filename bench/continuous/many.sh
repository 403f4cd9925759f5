# shellcheck shell=bash
# Measures what many continuous queries cost, and many databases, under default settings.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# measure_many SECTION: in a cluster of its own in the current sandbox, three ports on.
measure_many() {
	local -x PGPORT=$((PGPORT + 3)) PYTHONDONTWRITEBYTECODE=1
	local status=0

	need_programs python3
	stop_cluster continuous
	rm -rf "$sandbox"/run/{continuous,continuous.log}
	create_cluster continuous 'fsync = on'
	start_cluster continuous
	psql --no-psqlrc --quiet --command 'CREATE EXTENSION weir'
	python3 "$top/bench/continuous/many.py" "$1" ${COUNT:+"$COUNT"} || status=$?
	stop_cluster continuous
	rm -rf "$sandbox/run/continuous"
	return "$status"
}
