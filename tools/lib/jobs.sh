# shellcheck shell=bash
# Runs commands side by side.  Each has a process group of its own, so that it ends whole.

declare -A running_jobs=()

# start_job NAME OUTPUT COMMAND...
start_job() {
	set -m
	"${@:3}" </dev/null &>"$2" &
	set +m
	running_jobs[$!]=$1
}

# await_jobs COUNT: waits until at most COUNT are running, and calls job_ended NAME STATUS for each.
await_jobs() {
	local pid name status

	while ((${#running_jobs[@]} > $1)); do
		name=
		for pid in "${!running_jobs[@]}"; do
			! kill -0 "$pid" 2>/dev/null || continue
			name=${running_jobs[$pid]} status=0
			wait "$pid" || status=$?
			kill -KILL -- "-$pid" 2>/dev/null || true
			unset "running_jobs[$pid]"
			job_ended "$name" "$status"
		done
		[[ -n $name ]] || sleep 0.2
	done
}

end_jobs() {
	local pid

	for pid in "${!running_jobs[@]}"; do
		kill -KILL -- "-$pid" || true
		wait "$pid" || true
	done 2>/dev/null
	running_jobs=()
}
