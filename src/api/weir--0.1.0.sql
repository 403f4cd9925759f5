\echo Use "CREATE EXTENSION weir" to load this file. \quit

CREATE FUNCTION weir.check_installation(regnamespace) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_check_installation' LANGUAGE C STRICT;
SELECT weir.check_installation('weir'::regnamespace);
DROP FUNCTION weir.check_installation(regnamespace);

GRANT USAGE ON SCHEMA weir TO PUBLIC;

-- Reference tables

CREATE FUNCTION weir.handler(internal) RETURNS table_am_handler
  AS 'MODULE_PATHNAME', 'weir_handler' LANGUAGE C;
CREATE ACCESS METHOD weir TYPE TABLE HANDLER weir.handler;
COMMENT ON ACCESS METHOD weir IS 'heap on disk, columnar blocks in shared memory';

CREATE SEQUENCE weir.announcements;
COMMENT ON SEQUENCE weir.announcements IS 'its file tells standbys which rows each commit changed';

CREATE FUNCTION weir.attach(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_attach' LANGUAGE C STRICT;
CREATE FUNCTION weir.detach(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_detach' LANGUAGE C STRICT;
CREATE FUNCTION weir.detach_all() RETURNS void
  AS 'MODULE_PATHNAME', 'weir_detach_all' LANGUAGE C;

CREATE FUNCTION weir.before_drop() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'weir_before_drop' LANGUAGE C;
CREATE EVENT TRIGGER weir_before_drop ON ddl_command_start
  WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED')
  EXECUTE FUNCTION weir.before_drop();
ALTER EVENT TRIGGER weir_before_drop ENABLE ALWAYS;

-- Accelerated statements

CREATE TABLE weir.declaration (
  name name PRIMARY KEY,
  owner regrole NOT NULL,
  declined boolean NOT NULL DEFAULT false,
  search_path text NOT NULL,
  types text[] NOT NULL,
  sql text NOT NULL,
  plan text
) USING heap;
-- A role that was dropped would be dumped as its OID, which may be another's after a restore.
SELECT pg_catalog.pg_extension_config_dump(
  'weir.declaration', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');
REVOKE ALL ON weir.declaration FROM PUBLIC;
GRANT SELECT ON weir.declaration TO pg_read_all_stats;

CREATE FUNCTION weir.declarations_changed() RETURNS trigger
  AS 'MODULE_PATHNAME', 'weir_declarations_changed' LANGUAGE C;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON weir.declaration
  FOR EACH STATEMENT EXECUTE FUNCTION weir.declarations_changed();
ALTER TABLE weir.declaration ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION weir.accelerate(name text, sql text, types regtype[] DEFAULT NULL,
                                attach boolean DEFAULT true, search_path text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'weir_accelerate' LANGUAGE C;
CREATE FUNCTION weir.decelerate(name text) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_decelerate' LANGUAGE C;

CREATE FUNCTION weir.advise(max_rows integer DEFAULT 50)
  RETURNS TABLE (rank integer, query text, calls bigint, total_ms double precision,
                 share double precision, tables regclass[], stability double precision,
                 bytes_needed bigint, can_accelerate boolean, reason text, call text,
                 verified boolean, declared_as text)
  AS 'MODULE_PATHNAME', 'weir_advise' LANGUAGE C STRICT ROWS 50;

-- Stands for a declared statement in a LATERAL subquery while the outer query is planned.
CREATE FUNCTION weir.parameter_stream(integer, VARIADIC "any") RETURNS SETOF record
  AS 'MODULE_PATHNAME', 'weir_parameter_stream' LANGUAGE C STABLE PARALLEL RESTRICTED ROWS 10;

-- Analytics

CREATE FUNCTION weir.progressive(query text) RETURNS TABLE (fraction double precision, rows jsonb)
  AS 'MODULE_PATHNAME', 'weir_progressive' LANGUAGE C STRICT STABLE ROWS 5;

-- Streams

CREATE FUNCTION weir.stream_handler(internal) RETURNS table_am_handler
  AS 'MODULE_PATHNAME', 'weir_stream_handler' LANGUAGE C;
CREATE ACCESS METHOD weir_stream TYPE TABLE HANDLER weir.stream_handler;
COMMENT ON ACCESS METHOD weir_stream IS 'append-only columnar blocks';

CREATE FUNCTION weir.create_consumer(stream regclass, consumer text) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_create_consumer' LANGUAGE C;
CREATE FUNCTION weir.drop_consumer(stream regclass, consumer text) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_drop_consumer' LANGUAGE C;
CREATE FUNCTION weir.seek(stream regclass, consumer text, "position" bigint DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'weir_seek' LANGUAGE C;

CREATE FUNCTION weir.read_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_read_support' LANGUAGE C STRICT;
CREATE FUNCTION weir.read(stream anyelement, consumer text, max_rows bigint DEFAULT NULL,
                          wait interval DEFAULT '0 s') RETURNS SETOF anyelement
  AS 'MODULE_PATHNAME', 'weir_read' LANGUAGE C SUPPORT weir.read_support;
CREATE FUNCTION weir.slice_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_slice_support' LANGUAGE C STRICT;
CREATE FUNCTION weir.slice(stream anyelement, from_offset bigint DEFAULT NULL,
                           to_offset bigint DEFAULT NULL) RETURNS SETOF anyelement
  AS 'MODULE_PATHNAME', 'weir_slice' LANGUAGE C STABLE PARALLEL RESTRICTED
  SUPPORT weir.slice_support;

CREATE FUNCTION weir.advance(stream regclass, watermark timestamptz) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_advance' LANGUAGE C STRICT;
CREATE FUNCTION weir.watermark(stream regclass) RETURNS timestamptz
  AS 'MODULE_PATHNAME', 'weir_watermark' LANGUAGE C STRICT STABLE PARALLEL SAFE;

CREATE FUNCTION weir.erase(stream regclass, condition text) RETURNS bigint
  AS 'MODULE_PATHNAME', 'weir_erase' LANGUAGE C;
CREATE FUNCTION weir.erase(stream regclass, condition text, VARIADIC "any") RETURNS bigint
  AS 'MODULE_PATHNAME', 'weir_erase' LANGUAGE C;

-- Stays empty: pg_dump reads the function in its stead, and the trigger takes what is restored.
CREATE TABLE weir.dumped_position (
  stream text NOT NULL,
  consumer text,
  position bigint NOT NULL,
  watermark timestamptz,
  newest_event timestamptz,
  rows bigint
) USING heap;
CREATE FUNCTION weir.positions_to_dump() RETURNS SETOF weir.dumped_position
  AS 'MODULE_PATHNAME', 'weir_positions_to_dump' LANGUAGE C STABLE;
SELECT pg_catalog.pg_extension_config_dump(
  'weir.dumped_position', 'WHERE false UNION ALL SELECT * FROM weir.positions_to_dump()');
CREATE FUNCTION weir.restore_position() RETURNS trigger
  AS 'MODULE_PATHNAME', 'weir_restore_position' LANGUAGE C;
CREATE TRIGGER restore BEFORE INSERT ON weir.dumped_position
  FOR EACH ROW EXECUTE FUNCTION weir.restore_position();
ALTER TABLE weir.dumped_position ENABLE ALWAYS TRIGGER restore;
GRANT SELECT, INSERT ON weir.dumped_position TO PUBLIC;

-- Continuous queries

CREATE FUNCTION weir.tumble(ts timestamptz, size interval, origin timestamptz DEFAULT NULL,
                            timezone text DEFAULT NULL) RETURNS tstzrange
  AS 'MODULE_PATHNAME', 'weir_tumble' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.hop(ts timestamptz, size interval, slide interval,
                         origin timestamptz DEFAULT NULL, timezone text DEFAULT NULL)
  RETURNS SETOF tstzrange
  AS 'MODULE_PATHNAME', 'weir_hop' LANGUAGE C IMMUTABLE PARALLEL SAFE ROWS 5;
CREATE FUNCTION weir.session(ts timestamptz, gap interval) RETURNS tstzrange
  AS 'MODULE_PATHNAME', 'weir_session' LANGUAGE C WINDOW IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION weir.tumble(ts timestamp, size interval, origin timestamptz DEFAULT NULL,
                            timezone text DEFAULT NULL) RETURNS tstzrange
  AS 'MODULE_PATHNAME', 'weir_tumble' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.hop(ts timestamp, size interval, slide interval,
                         origin timestamptz DEFAULT NULL, timezone text DEFAULT NULL)
  RETURNS SETOF tstzrange
  AS 'MODULE_PATHNAME', 'weir_hop' LANGUAGE C IMMUTABLE PARALLEL SAFE ROWS 5;
CREATE FUNCTION weir.session(ts timestamp, gap interval) RETURNS tstzrange
  AS 'MODULE_PATHNAME', 'weir_session' LANGUAGE C WINDOW IMMUTABLE PARALLEL SAFE;

-- Plans use these for sum and avg over rows that may go again.  The integer is the row's sign.
CREATE FUNCTION weir.float_change(bytea, double precision, integer) RETURNS bytea
  AS 'MODULE_PATHNAME', 'weir_float_change' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.float_sum(bytea) RETURNS double precision
  AS 'MODULE_PATHNAME', 'weir_float_sum' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.real_sum(bytea) RETURNS real
  AS 'MODULE_PATHNAME', 'weir_real_sum' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.float_avg(bytea) RETURNS double precision
  AS 'MODULE_PATHNAME', 'weir_float_avg' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.numeric_change(numeric[], numeric, integer) RETURNS numeric[]
  AS 'MODULE_PATHNAME', 'weir_numeric_change' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.numeric_sum(numeric[]) RETURNS numeric
  AS 'MODULE_PATHNAME', 'weir_numeric_sum' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.numeric_avg(numeric[]) RETURNS numeric
  AS 'MODULE_PATHNAME', 'weir_numeric_avg' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE AGGREGATE weir.signed_sum(double precision, integer)
  (sfunc = weir.float_change, stype = bytea, initcond = '', finalfunc = weir.float_sum);
CREATE AGGREGATE weir.signed_real_sum(double precision, integer)
  (sfunc = weir.float_change, stype = bytea, initcond = '', finalfunc = weir.real_sum);
CREATE AGGREGATE weir.signed_avg(double precision, integer)
  (sfunc = weir.float_change, stype = bytea, initcond = '', finalfunc = weir.float_avg);
CREATE AGGREGATE weir.signed_sum(numeric, integer)
  (sfunc = weir.numeric_change, stype = numeric[], initcond = '{0}', finalfunc = weir.numeric_sum);
CREATE AGGREGATE weir.signed_avg(numeric, integer)
  (sfunc = weir.numeric_change, stype = numeric[], initcond = '{0}', finalfunc = weir.numeric_avg);

-- Plans use these two in place of a fixed window.  Lengths are in microseconds.
CREATE FUNCTION weir.window_start(timestamptz, size bigint, origin bigint) RETURNS timestamptz
  AS 'MODULE_PATHNAME', 'weir_window_start' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.window_from(timestamptz, size bigint) RETURNS tstzrange
  AS 'MODULE_PATHNAME', 'weir_window_from' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION weir.pause(name regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_pause' LANGUAGE C STRICT;
CREATE FUNCTION weir.resume(name regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_resume' LANGUAGE C STRICT;
CREATE FUNCTION weir.replace(name regclass, sql text) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_replace' LANGUAGE C STRICT;

CREATE FUNCTION weir.guard_result() RETURNS trigger
  AS 'MODULE_PATHNAME', 'weir_guard_result' LANGUAGE C;

-- Monitoring and tuning

CREATE FUNCTION weir.monitor(name text, duration interval DEFAULT '10 s')
  RETURNS TABLE (node integer, parent integer, operator text, rows_in bigint, rows_out bigint,
                 rows_per_second double precision, selectivity double precision,
                 time_ms double precision, memory_bytes bigint, seconds double precision)
  AS 'MODULE_PATHNAME', 'weir_monitor' LANGUAGE C STRICT ROWS 10;

CREATE FUNCTION weir.model_status()
  RETURNS TABLE (source text, kind text, attribute text, model text, rows bigint,
                 null_fraction double precision, distinct_values double precision,
                 drift double precision, points jsonb, rows_per_second double precision)
  AS 'MODULE_PATHNAME', 'weir_model_status' LANGUAGE C;
CREATE VIEW weir.models AS SELECT * FROM weir.model_status();

CREATE FUNCTION weir.generate(stream anyelement, rows bigint,
                              rows_per_second double precision DEFAULT NULL)
  RETURNS SETOF anyelement AS 'MODULE_PATHNAME', 'weir_generate' LANGUAGE C;

CREATE FUNCTION weir.decision_status()
  RETURNS TABLE (decision bigint, name text, decided_at timestamptz, cause text, outcome text,
                 candidate integer, plan text, was_running boolean, chosen boolean,
                 rows_per_second double precision, speedup double precision, memory_bytes bigint,
                 error text)
  AS 'MODULE_PATHNAME', 'weir_decision_status' LANGUAGE C;
CREATE VIEW weir.decisions AS SELECT * FROM weir.decision_status();

CREATE FUNCTION weir.plan_status()
  RETURNS TABLE (name text, kind text, plan text, pinned boolean, shares_with text)
  AS 'MODULE_PATHNAME', 'weir_plan_status' LANGUAGE C;
CREATE VIEW weir.plans AS SELECT * FROM weir.plan_status();

GRANT SELECT ON weir.models, weir.decisions, weir.plans TO PUBLIC;

CREATE FUNCTION weir.optimize(name text) RETURNS SETOF weir.decisions
  AS 'MODULE_PATHNAME', 'weir_optimize' LANGUAGE C STRICT ROWS 10;
CREATE FUNCTION weir.candidates(name text) RETURNS SETOF text
  AS 'MODULE_PATHNAME', 'weir_candidates' LANGUAGE C STRICT ROWS 10;
CREATE FUNCTION weir.migrate(name text, plan text, pinned boolean DEFAULT false) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_migrate' LANGUAGE C STRICT;
CREATE FUNCTION weir.simulate(name text, rate double precision DEFAULT 1,
                              duration interval DEFAULT '1 hour',
                              rows_per_second double precision DEFAULT NULL)
  RETURNS TABLE (keeps_up boolean, simulated_rate double precision, load double precision,
                 workers integer, memory_bytes bigint, state_rows bigint, rows bigint,
                 seconds double precision, cut_short text)
  AS 'MODULE_PATHNAME', 'weir_simulate' LANGUAGE C ROWS 1;

-- What weir.tuning_server is asked
CREATE FUNCTION weir.run_trials(question text) RETURNS text
  AS 'MODULE_PATHNAME', 'weir_run_trials' LANGUAGE C STRICT;
REVOKE ALL ON FUNCTION weir.run_trials(text) FROM PUBLIC;

-- Control and insight

CREATE FUNCTION weir.sync(timeout interval DEFAULT NULL) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_sync' LANGUAGE C;
CREATE FUNCTION weir.explain(name text) RETURNS SETOF text
  AS 'MODULE_PATHNAME', 'weir_explain' LANGUAGE C STRICT;
CREATE FUNCTION weir.match(sql text) RETURNS TABLE (name text, reason text)
  AS 'MODULE_PATHNAME', 'weir_match' LANGUAGE C STRICT ROWS 1;

CREATE FUNCTION weir.table_status()
  RETURNS TABLE (relation regclass, state text, reason text, rows bigint, blocks bigint,
                 bytes bigint, bytes_needed bigint, loads bigint, progress double precision)
  AS 'MODULE_PATHNAME', 'weir_table_status' LANGUAGE C;
CREATE VIEW weir.tables AS SELECT * FROM weir.table_status();

CREATE FUNCTION weir.statement_status(lookups boolean)
  RETURNS TABLE (name text, owner regrole, state text, reason text, hits bigint,
                 worker_hits bigint, fallbacks bigint, last_fallback text, fallback_reasons jsonb,
                 timed_hits bigint, mean_ms double precision, time_histogram bigint[],
                 bytes bigint, bytes_needed bigint, builds bigint, build_ms double precision,
                 types text[], sql text)
  AS 'MODULE_PATHNAME', 'weir_statement_status' LANGUAGE C STRICT;
CREATE VIEW weir.statements AS SELECT * FROM weir.statement_status(false);
CREATE VIEW weir.lookups AS SELECT * FROM weir.statement_status(true);

CREATE FUNCTION weir.stream_status()
  RETURNS TABLE (stream regclass, rows bigint, pending_rows bigint, first_offset bigint,
                 next_offset bigint, ticks bigint, watermark timestamptz, newest_event timestamptz,
                 bytes bigint, memory_bytes bigint, event_time text, lateness interval,
                 idle_timeout interval, retention interval, max_size bigint, max_future interval,
                 error text)
  AS 'MODULE_PATHNAME', 'weir_stream_status' LANGUAGE C;
CREATE VIEW weir.streams AS SELECT * FROM weir.stream_status();

CREATE FUNCTION weir.consumer_status()
  RETURNS TABLE (stream regclass, name text, "position" bigint, lag bigint, state text)
  AS 'MODULE_PATHNAME', 'weir_consumer_status' LANGUAGE C;
CREATE VIEW weir.consumers AS SELECT * FROM weir.consumer_status();

CREATE FUNCTION weir.blocks(stream regclass)
  RETURNS TABLE (first_offset bigint, rows bigint, erased bigint, bytes bigint, pages bigint,
                 sealed boolean)
  AS 'MODULE_PATHNAME', 'weir_blocks' LANGUAGE C STRICT;

CREATE FUNCTION weir.query_status()
  RETURNS TABLE (name regclass, owner regrole, state text, lag bigint, watermark timestamptz,
                 rows_in bigint, rows_out bigint, rows_per_second double precision,
                 state_rows bigint, memory_bytes bigint, workers integer, latency interval,
                 emit text, on_late text, on_error text, definition regclass, error text)
  AS 'MODULE_PATHNAME', 'weir_query_status' LANGUAGE C;
CREATE VIEW weir.queries AS SELECT * FROM weir.query_status();

CREATE FUNCTION weir.rejected_rows()
  RETURNS TABLE (query regclass, stream text, "offset" bigint, reason text, error text, "row" jsonb,
                 rejected_at timestamptz)
  AS 'MODULE_PATHNAME', 'weir_rejected_rows' LANGUAGE C STABLE;
CREATE VIEW weir.rejects AS SELECT * FROM weir.rejected_rows();

CREATE FUNCTION weir.worker_status()
  RETURNS TABLE (pid integer, role text, datid oid, requests bigint, batches bigint,
                 started timestamptz, error text)
  AS 'MODULE_PATHNAME', 'weir_worker_status' LANGUAGE C;
CREATE VIEW weir.workers AS
  SELECT w.pid, w.role, d.datname AS database, w.requests, w.batches, w.started, w.error
    FROM weir.worker_status() w LEFT JOIN pg_catalog.pg_database d ON d.oid = w.datid;

CREATE FUNCTION weir.arena_status() RETURNS TABLE (total_bytes bigint, used_bytes bigint)
  AS 'MODULE_PATHNAME', 'weir_arena_status' LANGUAGE C ROWS 1;
CREATE VIEW weir.arena AS SELECT * FROM weir.arena_status();

GRANT SELECT ON weir.tables, weir.statements, weir.streams, weir.consumers, weir.queries,
  weir.lookups, weir.rejects, weir.workers, weir.arena TO PUBLIC;
