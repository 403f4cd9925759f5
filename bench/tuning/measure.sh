# shellcheck shell=bash
# Measures tuning, simulation and sharing, in clusters of their own.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# start_tuning_cluster NAME SETTING...
start_tuning_cluster() {
	stop_cluster "$1"
	rm -rf "$sandbox/run/$1" "$sandbox/run/$1.log"
	create_cluster "$1" 'shared_buffers = 1GB' 'max_wal_size = 8GB' 'checkpoint_timeout = 1d' \
		'autovacuum = off' 'jit = off' 'weir.tuning_interval = 0' "${@:2}"
	start_cluster "$1"
	psql --no-psqlrc --quiet --command 'CREATE EXTENSION IF NOT EXISTS weir'
}

measure_modelling() {
	local peer=$((PGPORT + 1))

	PGPORT=$peer start_tuning_cluster unmodelled 'weir.max_models = 0'
	python3 "$top/bench/tuning/modelling.py" "$peer"
}

measure_unwatched() {
	need_programs valgrind
	stop_cluster tuning
	rm -f "$sandbox"/run/lines.*
	cat >"$sandbox/run/lines" <<-'EOT'
		#!/bin/sh
		exec valgrind --quiet --tool=callgrind --toggle-collect=PostgresMain --toggle-collect=query_step \
			--compress-strings=no --compress-pos=no --callgrind-out-file="$0.%p" postgres "$@"
	EOT
	chmod 755 "$sandbox/run/lines"
	start_cluster tuning -p "$sandbox/run/lines" --timeout 300
	python3 "$top/bench/tuning/unwatched.py" "$sandbox/run/lines"
}

# PARTS chooses among them.
measure_tuning() {
	local -x PGPORT=$((PGPORT + 7)) PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$top/bench/continuous
	local part status=0

	need_programs python3
	start_tuning_cluster tuning
	for part in ${PARTS:-drift simulation sharing skew modelling unwatched}; do
		case $part in
			modelling | unwatched) "measure_$part" || status=$? ;;
			filters | joins | keys) python3 "$top/bench/tuning/drift.py" "$part" || status=$? ;;
			*) python3 "$top/bench/tuning/$part.py" || status=$? ;;
		esac
	done
	stop_cluster tuning
	stop_cluster unmodelled
	rm -rf "$sandbox"/run/{tuning,unmodelled,lines.*}
	return "$status"
}
