# shellcheck shell=bash
# Measures continuous queries beside Flink, in a cluster whose commits are durable.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

# Prints the path of a Python that has Flink, fetched once from conda-forge, or else nothing.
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
	fi
}

# prepare_events FILES EVENTS: a sandbox that is kept has them already.
prepare_events() {
	local files=$1 events=$2 psql=(psql --no-psqlrc --quiet --set ON_ERROR_STOP=on)

	if [[ ! -e $files/complete ]]; then
		say "generating $events events"
		rm -rf "$files"
		as_server mkdir "$files" "$files"/{person,auction,bid,side_input} || return
		"${psql[@]}" --set "events=$events" --set "files=$files" \
			--file "$top/bench/continuous/events.sql" >/dev/null || return
		touch "$files/complete"
	fi
	"${psql[@]}" --command 'CREATE TABLE side_input (k bigint PRIMARY KEY, v text)' \
		--command 'COPY side_input FROM STDIN (FORMAT csv)' --command 'ANALYZE side_input' \
		<"$files/side_input/0.csv"
}

# Flink goes first, and its JVM has gone before weir starts.
measure_nexmark() {
	local events=${EVENTS:-10000000} rounds=${ROUNDS:-3} engines=${ENGINES:-flink weir}
	local files=$sandbox/run/nexmark_$events engine python queries

	read -r -a queries <<<"${QUERIES-}"
	for engine in ${engines//,/ }; do
		[[ $engine == @(flink|weir) ]] || die "\"$engine\" is not an engine: they are flink and weir"
	done
	prepare_events "$files" "$events" || return
	say "Nexmark on $events events"
	if [[ $engines == *flink* ]]; then
		python=$(find_flink_python)
		if [[ -z $python ]]; then
			say "Flink is not installed"
		else
			FLINK_LOG_DIR=$files "$python" "$top/bench/continuous/flink_side.py" "$files" \
				"$events" "$rounds" "${queries[@]}" || return
		fi
	fi
	[[ $engines != *weir* ]] ||
		python3 "$top/bench/continuous/nexmark.py" "$files" "$rounds" "${queries[@]}"
}

measure_steps() {
	need_programs gnuplot:gnuplot-nox
	mkdir -p "$top/logs"
	python3 "$top/bench/continuous/steps.py" "$top/logs/latency.svg" "$@"
}

# measure_continuous SECTION: in a cluster of its own in the current sandbox, three ports on.
measure_continuous() {
	local -x PGPORT=$((PGPORT + 3)) PYTHONDONTWRITEBYTECODE=1
	local status=0 named=${PARTS-} parts

	read -r -a parts <<<"${named//,/ }"
	need_programs python3
	stop_cluster continuous
	rm -rf "$sandbox"/run/{continuous,continuous.log}
	create_cluster continuous 'fsync = on' 'shared_buffers = 1GB' 'max_wal_size = 8GB' \
		'min_wal_size = 2GB' 'checkpoint_timeout = 1d' 'work_mem = 64MB' 'track_commit_timestamp = on'
	start_cluster continuous
	psql --no-psqlrc --quiet --command 'CREATE EXTENSION IF NOT EXISTS weir'
	case $1 in
		nexmark) measure_nexmark ;;
		steps) measure_steps "${parts[@]}" ;;
		state) python3 "$top/bench/continuous/state.py" "${KEYS:-1000000}" "${parts[@]}" ;;
		snapshot) python3 "$top/bench/continuous/snapshot.py" "${MINUTES:-10}" "${parts[@]}" ;;
		tables) python3 "$top/bench/continuous/tables.py" "${ROWS:-1000000}" "${ROUNDS:-5}" "${parts[@]}" ;;
	esac || status=$?
	stop_cluster continuous
	rm -rf "$sandbox/run/continuous"
	return "$status"
}
