# weir's metrics, for postgres_exporter's --extend.query-path.  See docs/monitoring.md.

weir_arena:
  query: SELECT total_bytes, used_bytes FROM weir.arena
  metrics:
    - total_bytes: {usage: GAUGE, description: "The setting weir.memory"}
    - used_bytes: {usage: GAUGE, description: "How much of weir.memory is in use"}

weir_table:
  query: >
    SELECT current_database() AS datname, relation::text, state IN ('ready', 'stale') AS in_memory,
           rows, bytes AS memory_bytes, loads AS loads_total
      FROM weir.tables
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - relation: {usage: LABEL, description: "Attached table"}
    - in_memory: {usage: GAUGE, description: "1 if the table is in memory"}
    - rows: {usage: GAUGE, description: "Its rows in memory"}
    - memory_bytes: {usage: GAUGE, description: "Its share of weir.memory"}
    - loads_total: {usage: COUNTER, description: "Its full loads"}

weir_statement:
  query: >
    SELECT current_database() AS datname, name AS statement,
           state IN ('ready', 'stale') AS in_memory, hits AS hits_total,
           fallbacks AS fallbacks_total, bytes AS memory_bytes, builds AS builds_total,
           h.bounds AS hit_seconds, h.counts AS hit_seconds_bucket, timed_hits AS hit_seconds_count,
           coalesce(mean_ms * timed_hits / 1000, 0) AS hit_seconds_sum
      FROM weir.statements,
           LATERAL (SELECT array_agg(2 ^ (i - 1) / 1e6 ORDER BY i) AS bounds,
                           array_agg(below ORDER BY i) AS counts
                      FROM (SELECT i, sum(n) OVER (ORDER BY i)::bigint AS below
                              FROM unnest(time_histogram) WITH ORDINALITY AS class(n, i)) running
                     WHERE i < cardinality(time_histogram)) h
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - statement: {usage: LABEL, description: "Accelerated statement"}
    - in_memory: {usage: GAUGE, description: "1 if the statement is in memory"}
    - hits_total: {usage: COUNTER, description: "Calls served from memory"}
    - fallbacks_total: {usage: COUNTER, description: "Calls that ran PostgreSQL's own plan"}
    - memory_bytes: {usage: GAUGE, description: "Its share of weir.memory"}
    - builds_total: {usage: COUNTER, description: "Its full builds"}
    - hit_seconds: {usage: HISTOGRAM, description: "The plan's time, for about one hit in 16"}

weir_fallback:
  query: >
    SELECT current_database() AS datname, name AS statement, key AS reason,
           value::bigint AS calls_total
      FROM weir.statements, jsonb_each(fallback_reasons)
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - statement: {usage: LABEL, description: "Accelerated statement"}
    - reason: {usage: LABEL, description: "Why memory did not answer"}
    - calls_total: {usage: COUNTER, description: "Calls that fell back for this reason"}

weir_stream:
  query: >
    SELECT current_database() AS datname, stream::text, next_offset AS ingested_rows_total, rows,
           pending_rows, bytes AS disk_bytes, memory_bytes, error IS NOT NULL AS failing,
           date_part('epoch', watermark) AS watermark_timestamp_seconds
      FROM weir.streams
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - stream: {usage: LABEL, description: "Stream"}
    - ingested_rows_total: {usage: COUNTER, description: "Rows that have been given an offset"}
    - rows: {usage: GAUGE, description: "Rows that it holds"}
    - pending_rows: {usage: GAUGE, description: "Rows that await a tick"}
    - disk_bytes: {usage: GAUGE, description: "Its sealed blocks on disk"}
    - memory_bytes: {usage: GAUGE, description: "Its share of weir.memory"}
    - failing: {usage: GAUGE, description: "1 if its last tick failed"}
    - watermark_timestamp_seconds: {usage: GAUGE, description: "Its watermark, or NaN"}

weir_consumer:
  query: >
    SELECT current_database() AS datname, stream::text, name AS consumer, lag AS lag_rows,
           state = 'lost' AS lost
      FROM weir.consumers
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - stream: {usage: LABEL, description: "Stream"}
    - consumer: {usage: LABEL, description: "Consumer"}
    - lag_rows: {usage: GAUGE, description: "Rows that it has yet to read"}
    - lost: {usage: GAUGE, description: "1 if rows were removed before it had read them"}

weir_query:
  query: >
    SELECT current_database() AS datname, name::text AS query, state = 'running' AS running,
           error IS NOT NULL AS failed, lag AS lag_rows, rows_in AS read_rows_total,
           rows_out AS written_rows_total, state_rows, memory_bytes,
           date_part('epoch', watermark) AS watermark_timestamp_seconds
      FROM weir.queries
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - query: {usage: LABEL, description: "Continuous query"}
    - running: {usage: GAUGE, description: "1 if the query is running"}
    - failed: {usage: GAUGE, description: "1 if an error has paused it"}
    - lag_rows: {usage: GAUGE, description: "Rows that it has yet to read"}
    - read_rows_total: {usage: COUNTER, description: "Rows that it has read"}
    - written_rows_total: {usage: COUNTER, description: "Changes that it has made to its result"}
    - state_rows: {usage: GAUGE, description: "Rows that its operators keep"}
    - memory_bytes: {usage: GAUGE, description: "The memory of those rows"}
    - watermark_timestamp_seconds: {usage: GAUGE, description: "Its watermark, or NaN"}

weir_workers:
  query: >
    SELECT current_database() AS datname, count(pid) AS running, count(error) AS failing
      FROM weir.workers WHERE database = current_database()
  metrics:
    - datname: {usage: LABEL, description: "Database"}
    - running: {usage: GAUGE, description: "Workers of this database"}
    - failing: {usage: GAUGE, description: "Kinds of worker that wait to be tried again"}
