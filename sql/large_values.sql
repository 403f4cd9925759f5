-- Expressions with large results take a few megabytes, wherever they stand, and a batch that is cut
-- short for them loses no row and repeats none.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/analytics.sql

CREATE FUNCTION held_bytes() RETURNS bigint LANGUAGE sql SECURITY DEFINER
    RETURN (SELECT sum(total_bytes) FROM pg_backend_memory_contexts);

-- Returns the value, or fails if the process holds too much.  A whole batch of values has 46 MB.
CREATE FUNCTION watched(value text, id int) RETURNS text IMMUTABLE COST 1 LANGUAGE plpgsql AS $$
BEGIN
    IF id % 100 = 10 AND scratch.held_bytes() > 36e6 THEN
        RAISE 'the process holds % bytes', scratch.held_bytes();
    END IF;
    RETURN value;
END $$;

CREATE TABLE t USING weir AS
    SELECT id, id % 7 AS k, CASE WHEN id % 11 > 0 THEN rpad(id::text, 1000, 'x') END AS v
      FROM generate_series(1, 700) id;
CREATE TABLE u USING weir AS SELECT id, length(id::text) AS k FROM generate_series(1, 700) id;
ANALYZE t, u;
SELECT weir.sync('1 min');
\set big 'watched(repeat(t.v, 100), t.id)'

CREATE TABLE cases (place text, query text, node text);
INSERT INTO cases VALUES
    ('aggregate', 'SELECT sum(length(@)), count(*), sum(id) FROM t WHERE id > $1', 'WeirAggregate'),
    ('two aggregates', 'SELECT k, sum(id), max(left(@, 3)), avg(length(@) + 0.5), count(*) FILTER (WHERE @ LIKE ''1%'')
                          FROM t WHERE id > $1 GROUP BY k', 'WeirAggregate'),
    ('group key', 'SELECT left(@, 1), sum(id) FROM t WHERE id > $1 GROUP BY 1', 'WeirAggregate'),
    ('filter', 'SELECT sum(id) FROM t WHERE id > $1 AND (@ LIKE ''%1x%'' OR k = 2)', 'WeirAggregate'),
    ('branches', 'SELECT sum(id * CASE WHEN k < 2 THEN 1 WHEN @ IS NULL THEN 2
                                       ELSE coalesce(length(nullif(left(@, 2), ''10'')), 5) END)
                    FROM t WHERE id > $1', 'WeirAggregate'),
    ('division', 'SELECT sum(id / (@ IS NOT NULL OR v IS NULL)::int) FROM t WHERE id > $1', 'WeirAggregate'),
    ('join key', 'SELECT count(*), sum(t.id + u.id) FROM t JOIN u ON u.id = length(@) / 1000 + t.k
                   WHERE t.id > $1', 'WeirJoin'),
    ('join condition', 'SELECT count(*), sum(t.id) FROM t JOIN u ON u.id = t.id AND strpos(@, ''x'') > u.k + t.k % 2
                         WHERE t.id > $1', 'WeirJoin'),
    ('sort key', 'SELECT id FROM t WHERE id > $1 ORDER BY left(@, 3) DESC, id LIMIT 80', 'WeirTop'),
    ('output', 'SELECT id, length(@) FROM t WHERE id > $1', NULL),
    ('union', 'SELECT id, length(@) FROM t WHERE id > $1 UNION SELECT id, k FROM u WHERE id < $1', NULL),
    ('ties', 'SELECT id FROM t WHERE id > $1 ORDER BY length(@) FETCH FIRST 3 ROWS WITH TIES', NULL),
    ('window', 'SELECT id, sum(length(@)) OVER (ORDER BY id) FROM t WHERE id > $1', NULL),
    ('subquery', 'SELECT ARRAY(SELECT length(@) + id FROM t WHERE id > $1 ORDER BY id)', NULL),
    ('correlated', 'SELECT id, length((SELECT @ FROM t WHERE t.id = u.id)) FROM u WHERE id > $1', NULL),
    ('lateral', 'SELECT u.id, length(x.big) FROM u, LATERAL (SELECT @ AS big FROM t WHERE t.id = u.id LIMIT 1) x
                  WHERE u.id > $1', NULL);
UPDATE cases SET query = replace(query, '@', :'big');

-- Undeclared queries.  Rows are made dear, so that the planner prefers batches.
SET cpu_tuple_cost = 1;
SELECT place, agrees(replace(query, '$1', '3'), node) FROM cases WHERE node IS NOT NULL;
RESET cpu_tuple_cost;

-- Declared statements
CREATE FUNCTION served(query text) RETURNS boolean LANGUAGE plpgsql SET weir.enabled = off AS $$
DECLARE
    expected text[] = rows_of(query);
    hits numeric = hits();
BEGIN
    SET LOCAL weir.enabled = on;
    RETURN rows_of(query) = expected AND hits() = hits + 1;
END $$;
SELECT count(weir.accelerate(place, query)) FROM cases;
SELECT weir.sync('1 min');
SELECT place, served(replace(query, '$1', '3')) FROM cases;

-- Continuous queries, whose rows also go
CREATE TABLE s (LIKE t) USING weir_stream;
CREATE TABLE latest WITH (weir.continuous) AS SELECT DISTINCT ON (id) * FROM s ORDER BY id, k DESC;
CREATE TABLE sums WITH (weir.continuous) AS
    SELECT k, count(*), sum(id + length(:big)) FROM latest t WHERE :big NOT LIKE '2%' GROUP BY k;
CREATE TABLE keys WITH (weir.continuous) AS
    SELECT left(:big, 1), count(*), sum(u.id) FROM s t JOIN u ON u.id = length(:big) / 1000 + t.k GROUP BY 1;
INSERT INTO s TABLE t;
SELECT weir.sync('1 min');
INSERT INTO s SELECT id, k + 1, v FROM t WHERE id % 3 = 0;
SELECT weir.sync('1 min');
SELECT name, state, error FROM weir.queries ORDER BY name::text;
SET weir.enabled = off;
SELECT rows_of('TABLE sums') = rows_of('TABLE sums_weir_query'), rows_of('TABLE keys') = rows_of('TABLE keys_weir_query'),
       (SELECT count(*) FROM sums), (SELECT count(*) FROM keys);
