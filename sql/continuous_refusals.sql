-- What cannot be maintained is refused by name, and leaves nothing behind.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE TABLE timeless (k int, ts timestamptz) USING weir_stream;
CREATE TABLE t (k int);
CREATE TEMP TABLE private (k int);
CREATE FUNCTION refusal(sql text, options text = '') RETURNS text LANGUAGE sql
RETURN error_of(format('CREATE TABLE refused WITH (weir.continuous, weir.on_table_change = ignore %s) AS %s', options, sql));

SELECT refusal('SELECT 1');
SELECT refusal('SELECT * FROM t');
CREATE TABLE parent (k int);
CREATE TABLE child () INHERITS (parent) USING weir_stream;
SELECT refusal('SELECT count(*) FROM (TABLE parent) p');
DROP TABLE child, parent;
SELECT refusal('SELECT k FROM s WHERE random() < 0.5');
SELECT refusal('SELECT k, clock_timestamp() FROM s');
SELECT refusal('SELECT k FROM s WHERE k IN (SELECT k FROM t WHERE random() < 0.5)');
SELECT refusal('WITH d AS (DELETE FROM t RETURNING k) SELECT k FROM s');
SELECT refusal('SELECT json_each(to_json(k)) IS NULL FROM s');
SELECT refusal('SELECT generate_series(1, k) AS n, generate_series(1, count(*)) FROM s GROUP BY 1');
SELECT refusal('SELECT DISTINCT ON (k) k, generate_series(1, v) FROM s ORDER BY k');
SELECT refusal('SELECT k FROM s LIMIT (SELECT count(*) FROM t)');
SELECT refusal('SELECT k FROM s ORDER BY k OFFSET 1 FETCH FIRST ROW WITH TIES');
SELECT refusal('SELECT count(*) FROM s GROUP BY k::text::tsvector');
SELECT refusal('SELECT v FROM t LEFT JOIN s USING (k)');
SELECT refusal('SELECT v FROM t FULL JOIN s USING (k)');
SELECT refusal('SELECT k FROM t WHERE NOT EXISTS (SELECT FROM s WHERE s.k = t.k)');
SELECT refusal('SELECT k FROM t EXCEPT SELECT k FROM s');
SELECT refusal('SELECT v FROM s JOIN t USING (k) FOR UPDATE OF t');
SELECT refusal('SELECT k FROM s TABLESAMPLE SYSTEM (10)');
SELECT refusal('SELECT ctid AS place FROM s');
SELECT refusal('SELECT v FROM s JOIN private USING (k)');
SELECT refusal($$ SELECT * FROM weir.read(NULL::s, 'consumer') $$);

-- Nothing would ever close.
SELECT refusal('SELECT k, count(*) FROM s GROUP BY k', ', weir.emit = final');
SELECT refusal('SELECT k FROM s ORDER BY v LIMIT 1', ', weir.emit = final');
SELECT refusal('SELECT lead(v) OVER (ORDER BY ts) FROM s', ', weir.emit = final');
SELECT refusal('SELECT a.k FROM s a LEFT JOIN s b ON a.k = b.v', ', weir.emit = final');
SELECT refusal($$ SELECT weir.tumble(ts, '1 s'), count(*) FROM timeless GROUP BY 1 $$, ', weir.emit = final');
SELECT refusal($$ SELECT weir.tumble(ts, '1 s'), count(*) FROM s GROUP BY 1 $$, ', weir.emit = final, weir.on_late = update');

-- Results that could not be kept, and mistakes
SELECT error_of('CREATE TEMP TABLE refused WITH (weir.continuous) AS TABLE s');
SELECT error_of('CREATE UNLOGGED TABLE refused WITH (weir.continuous) AS TABLE s');
SELECT error_of('CREATE TABLE refused USING weir_stream WITH (weir.continuous) AS SELECT k AS weir_diff FROM s');
PREPARE everything AS TABLE s;
SELECT refusal('EXECUTE everything');
SELECT refusal('SELECT k, k FROM s');
SELECT refusal($$ SELECT weir.tumble(ts, '0 s'), count(*) FROM s GROUP BY 1 $$);
DO $$
DECLARE
    least_k int = 1;
BEGIN
    CREATE TABLE refused WITH (weir.continuous) AS SELECT k FROM s WHERE k > least_k;
EXCEPTION WHEN feature_not_supported THEN
    RAISE NOTICE '%', SQLERRM;
END $$;

SELECT count(*) FROM pg_class WHERE relname LIKE 'refused%';
SELECT count(*) FROM weir.queries;
