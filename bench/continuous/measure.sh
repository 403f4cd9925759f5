# shellcheck shell=bash
# Measures continuous queries beside Flink, in a cluster whose commits are durable.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# Prints the path of a Python that has Flink, fetched once from conda-forge, or else of any.
find_flink_python() {
	local prefix

	prefix=$(cache_directory)/flink
	if [[ ! -x $prefix/bin/find_flink_home.py ]] && have micromamba; then
		say "installing Flink from conda-forge into $prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels \
			--channel conda-forge apache-flink >&2 || true
	fi
	if [[ -x $prefix/bin/find_flink_home.py ]]; then
		need_programs java:default-jre-headless >&2
		echo "$prefix/bin/python3"
	else
		need_programs python3 >&2
		echo python3
	fi
}

measure_nexmark() {
	local files=$1 python queries

	python=$(find_flink_python)
	read -r -a queries <<<"${QUERIES-}"
	as_server mkdir "$files" "$files"/{person,auction,bid,side_input}
	say "generating events"
	FLINK_LOG_DIR=$files "$python" "$top/bench/continuous/nexmark.py" "$files" \
		"${EVENTS:-1000000}" "${queries[@]}"
}

measure_steps() {
	need_programs python3 gnuplot:gnuplot-nox
	mkdir -p "$top/logs"
	python3 "$top/bench/continuous/steps.py" "$top/logs/latency.svg"
}

# measure_continuous SECTION: in a cluster of its own in the current sandbox, three ports on.
measure_continuous() {
	local -x PGPORT=$((PGPORT + 3)) PYTHONDONTWRITEBYTECODE=1
	local files=$sandbox/run/nexmark_files status=0

	stop_cluster continuous
	rm -rf "$sandbox"/run/{continuous,continuous.log} "$files"
	create_cluster continuous 'fsync = on' 'shared_buffers = 1GB' 'max_wal_size = 8GB' \
		'min_wal_size = 2GB' 'checkpoint_timeout = 1d' 'work_mem = 64MB' 'track_commit_timestamp = on'
	start_cluster continuous
	psql --no-psqlrc --quiet --command 'CREATE EXTENSION IF NOT EXISTS weir'
	if [[ $1 == nexmark ]]; then
		measure_nexmark "$files" || status=$?
	else
		measure_steps || status=$?
	fi
	stop_cluster continuous
	rm -rf "$sandbox/run/continuous" "$files"
	return "$status"
}
