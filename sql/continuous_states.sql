-- An aggregate that can serialise its state keeps that, and not its rows.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE AGGREGATE spread(numeric) (sfunc = numeric_accum, stype = internal, finalfunc = numeric_var_pop,
  combinefunc = numeric_combine, serialfunc = numeric_serialize, deserialfunc = numeric_deserialize);
CREATE TABLE s (k int, n int, v numeric) USING weir_stream;
CREATE TABLE few WITH (weir.continuous) AS SELECT k % 3 AS k, spread(v), spread(v) FILTER (WHERE n < 0) AS none FROM s GROUP BY 1;
CREATE TABLE many WITH (weir.continuous) AS SELECT k, spread(v) FROM s GROUP BY k;
CREATE TABLE running WITH (weir.continuous) AS SELECT n, spread(v) OVER (ORDER BY n) FROM s WHERE k < 10;
CREATE FUNCTION differences(query text) RETURNS text LANGUAGE sql
RETURN result(format('(SELECT count(*) FROM ((TABLE %1$s EXCEPT ALL TABLE %1$s_weir_query)
                                   UNION ALL (TABLE %1$s_weir_query EXCEPT ALL TABLE %1$s)) d) c', query));
CREATE VIEW checks AS SELECT differences('few') AS few, differences('many') AS many, differences('running') AS running,
                             state_rows('few') AS few_rows, state_rows('many') AS many_rows;

-- More groups than can be live at once
INSERT INTO s SELECT n % 20000, n, n * 0.5 FROM generate_series(1, 40000) n;
TABLE checks;
SELECT count(pg_terminate_backend(pid, 60000)) > 0 FROM weir.workers WHERE role = 'runner' AND database = current_database();
INSERT INTO s SELECT n % 20000, n, nullif(n % 7, 0) FROM generate_series(40001, 60000) n;
TABLE checks;

-- Another role could forge the bytes, so its query keeps rows.
CREATE ROLE regress_counter;
GRANT SELECT ON s TO regress_counter;
ALTER TABLE few OWNER TO regress_counter;
SELECT differences('few'), state_rows('few') > 40000;
ALTER ROLE regress_counter SUPERUSER;
ALTER TABLE many OWNER TO regress_counter;
ALTER ROLE regress_counter NOSUPERUSER;
INSERT INTO s VALUES (1, 0, 1);
SELECT status('many');
DROP VIEW checks;
DROP TABLE few, many;
DROP OWNED BY regress_counter;
DROP ROLE regress_counter;

-- A strict function's state that has become null stays so.  One that grows is not copied for each row.
CREATE FUNCTION agree(int, int) RETURNS int IMMUTABLE STRICT RETURN CASE WHEN $1 = $2 THEN $1 END;
CREATE AGGREGATE unanimous(int) (sfunc = agree, stype = int);
CREATE AGGREGATE gathered(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
CREATE TABLE vote (k int, v int) USING weir_stream;
CREATE TABLE verdict WITH (weir.continuous, weir.max_memory = '32 MB') AS
  SELECT k, unanimous(v), cardinality(gathered(v)) FROM vote GROUP BY k;
INSERT INTO vote VALUES (1, 1), (1, 2), (2, NULL), (3, 3);
SELECT result('verdict');
INSERT INTO vote SELECT 1 + n % 3, 3 FROM generate_series(1, 150000) n;
SELECT result('verdict'), differences('verdict'), status('verdict');

-- Sums of numerics show the scale that stock shows, whichever rows have come and gone.
CREATE TABLE price (id int, version int, v numeric, big bigint) USING weir_stream;
CREATE TABLE all_prices WITH (weir.continuous) AS SELECT id % 2 AS k, sum(v), avg(v), sum(big) AS big, avg(big) AS mean FROM price GROUP BY 1;
CREATE TABLE latest_prices WITH (weir.continuous) AS
  SELECT id % 2 AS k, sum(v), avg(v), sum(big) AS big, avg(big) AS mean
    FROM (SELECT DISTINCT ON (id) * FROM price ORDER BY id, version DESC) p GROUP BY 1;
DO $$
DECLARE
    samples numeric[] = '{1, 2.50, -0.125, NULL, 1e17, -9e18, 1e-18, 1e-25, 1e40, 0.00, 7, 922337203685477580.7}';
    query text;
BEGIN
    PERFORM setseed(0.25);
    FOR version IN 1..30 LOOP
        INSERT INTO price
          SELECT id, version, CASE WHEN version > 20 AND random() < 0.1 THEN ('{NaN,Infinity,-Infinity}'::numeric[])[1 + id % 3]
                                   ELSE samples[1 + floor(random() * least(version + 2, 12))] END,
                 (sign(random() - 0.3) * 9e18)::bigint
            FROM generate_series(1, 6) id WHERE random() < 0.6;
        COMMIT;
        FOREACH query IN ARRAY '{all_prices,latest_prices}'::text[] LOOP
            ASSERT result(query) = result(query || '_weir_query'), format('%s at version %s', query, version);
        END LOOP;
        COMMIT;
    END LOOP;
END $$;
SELECT state_rows('all_prices'), status('latest_prices');
