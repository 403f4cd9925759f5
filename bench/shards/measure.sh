# shellcheck shell=bash
# Measures shards and a standby, in clusters of their own that a kept sandbox keeps.

source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/sandbox.sh"

readonly scaling_settings=('shared_buffers = 512MB' 'weir.memory = 1GB' 'max_wal_size = 4GB'
	'checkpoint_timeout = 1d' 'autovacuum = off' 'jit = off' 'plan_cache_mode = force_generic_plan')
readonly shard_clusters=(coordinator shard0 shard1 shard2 shard3)

stop_scaling_clusters() {
	local name

	for name in "${shard_clusters[@]}" standby primary; do
		stop_cluster "$name"
	done
}

# scaling_python SCRIPT [ARGUMENT...]
scaling_python() {
	LIBPQ=$("$PG_CONFIG" --libdir)/libpq.so.5 PYTHONDONTWRITEBYTECODE=1 \
		python3 "$top/bench/shards/$1" "${@:2}"
}

measure_shards() {
	local name ports=() status=0 stamp=$sandbox/run/shards_at_${SCALES:-default}

	need_programs python3
	[[ -z ${RELOAD-} ]] || rm -f "$stamp"
	for name in "${shard_clusters[@]}"; do
		ports+=($((PGPORT + 10 + ${#ports[@]})))
		if [[ ! -e $stamp ]]; then
			rm -rf "${sandbox:?}/run/$name" "$sandbox"/run/shards_at_*
			PGPORT=${ports[-1]} create_cluster "$name" "${scaling_settings[@]}" \
				'enable_partitionwise_aggregate = on' 'enable_partitionwise_join = on'
		fi
		start_cluster "$name"
	done
	scaling_python shards.py "${ports[@]}" && touch "$stamp" || status=$?
	stop_scaling_clusters
	return "$status"
}

measure_standby() {
	local port=$((PGPORT + 8)) status=0 stamp=$sandbox/run/primary_at_${SCALES:-default}

	need_programs python3
	if [[ -n ${RELOAD-} || ! -e $stamp ]]; then
		rm -rf "$sandbox"/run/{primary,primary_at_*}
		PGPORT=$port create_cluster primary "${scaling_settings[@]}"
		start_cluster primary
		scaling_python standby.py "$port"
		touch "$stamp"
	else
		start_cluster primary
	fi
	rm -rf "$sandbox/run/standby"
	as_server pg_basebackup --port "$port" --pgdata "$sandbox/run/standby" --checkpoint fast \
		--write-recovery-conf --no-sync
	configure_cluster standby "port = $((port + 1))"
	start_cluster standby
	scaling_python standby.py "$port" $((port + 1)) || status=$?
	stop_scaling_clusters
	return "$status"
}
