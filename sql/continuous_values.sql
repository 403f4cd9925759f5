-- A result shows values as its input has them now: their spelling, their fields' names, whole rows.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- Equal values can be written differently.  Where a group has both, either may be shown, so the
-- results are compared only when each group is left with one.
CREATE TABLE move (who int, seq int, n numeric, f float8, i interval, j jsonb) USING weir_stream;
CREATE TABLE home WITH (weir.continuous) AS SELECT DISTINCT ON (who) * FROM move ORDER BY who, seq DESC;
ALTER TABLE home ADD PRIMARY KEY (who);
CREATE TABLE suffix AS SELECT '!' AS suffix;
CALL maintain($$
by_numeric: SELECT n, count(*) FROM home GROUP BY n
by_all: SELECT f, i, j, ARRAY[n], max(seq) FROM home GROUP BY 1, 2, 3, 4
by_expression: SELECT (n * 2)::text, sum(who) FROM home GROUP BY n * 2
distinct_rows: SELECT DISTINCT n, i FROM home
united: SELECT n FROM home UNION SELECT n FROM home WHERE who > 1
intersected: SELECT n FROM home INTERSECT SELECT n FROM home WHERE who > 1
all_intersected: SELECT n, f FROM home INTERSECT ALL SELECT n, f FROM home WHERE who > 1
all_excepted: SELECT n, f FROM home EXCEPT ALL SELECT n, f FROM home WHERE who > 1
extremes: SELECT min(n), max(i), sum(DISTINCT n), array_agg(DISTINCT f), mode() WITHIN GROUP (ORDER BY j) FROM home
partitioned: SELECT n, count(*) OVER (PARTITION BY n) FROM home
joined: SELECT n, c FROM (SELECT n, count(*) AS c FROM home GROUP BY n) g JOIN (SELECT DISTINCT n FROM home) d USING (n)
looked_up: SELECT who, (SELECT n || suffix FROM suffix) FROM home
by_primary_key: SELECT who, seq, n, count(*) FROM home GROUP BY who
$$, ', weir.on_table_change = ignore');
CREATE PROCEDURE spell(who int, way int) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO move
    SELECT who, (SELECT count(*) FROM move), round(1, way), (ARRAY[0, '-0', '-0']::float8[])[way],
           (ARRAY['1 mon', '30 days', '720 hours']::interval[])[way], to_jsonb(round(1, way));
END;
CALL spell(1, 1);
SELECT differences();
CALL spell(1, 2);
SELECT differences(), result('by_numeric');

-- The row that is shown goes, and one that came earlier takes over, after the state was loaded.
CALL spell(2, 1);
CALL spell(3, 3);
SELECT weir.sync('1 min');
CALL reload_queries();
CALL spell(1, 3);
SELECT weir.sync('1 min');
CALL reload_queries();
CALL spell(2, 3);
SELECT differences(), result('by_numeric'), result('all_excepted');

-- Spellings that are gone take no state.
SELECT state_rows('by_numeric');

-- Amid many changes, and with nulls, each row shown is one that the input has.
CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN 1..12 LOOP
        INSERT INTO move (who, seq, n, f)
        SELECT (round * 7 + m * m) % 40, 100 * round + m, round(nullif((m + round) % 5, 0), (m * round / 3) % 4), 0
          FROM generate_series(1, 5 + round * 13 % 60) m;
        COMMIT;
        PERFORM weir.sync('1 min');
        ASSERT NOT EXISTS (TABLE by_numeric EXCEPT ALL TABLE by_numeric_weir_query)
           AND (SELECT sum(count) FROM by_numeric) = (SELECT count(*) FROM home), 'wrong groups';
        ASSERT NOT EXISTS (SELECT n::text FROM by_numeric UNION SELECT n::text FROM all_intersected
                           UNION SELECT n::text FROM all_excepted EXCEPT SELECT n::text FROM home), 'a spelling that is gone';
        ASSERT (SELECT count(*) FROM all_intersected) + (SELECT count(*) FROM all_excepted) = (SELECT count(*) FROM home),
            'wrong copies';
        IF round % 4 = 0 THEN
            CALL reload_queries();
        END IF;
        COMMIT;
    END LOOP;
END $$;
CALL churn();
SELECT count(*) FROM weir.queries WHERE state <> 'running';
SET client_min_messages = warning;
DROP TABLE move CASCADE;
DELETE FROM maintained;
RESET client_min_messages;

CREATE TABLE score (player int, points int) USING weir_stream;
CREATE TABLE totals WITH (weir.continuous) AS SELECT player, sum(points) AS total FROM score GROUP BY 1;
CALL maintain($$
board: SELECT jsonb_agg(t ORDER BY player) FROM totals t
row_in_join: SELECT t, to_jsonb(t), points FROM totals t JOIN score USING (player)
row_counted: SELECT count(t.*) FROM score s LEFT JOIN totals t ON t.player = s.player AND total > 20
row_on_top: SELECT t FROM totals t ORDER BY total DESC LIMIT 1
row_ranked: SELECT t, rank() OVER (ORDER BY total) FROM totals t
row_of_subquery: SELECT to_jsonb(g) FROM (SELECT player, max(total) FROM totals GROUP BY 1) g
using_alias: SELECT to_jsonb(j) FROM score a JOIN score b USING (player, points) AS j
using_alias_field: SELECT (j).player, row_to_json(j)::text FROM score LEFT JOIN totals USING (player) AS j
using_alias_outer: SELECT (SELECT to_jsonb(j)) FROM score FULL JOIN totals USING (player) AS j
using_alias_collected: SELECT jsonb_agg(j ORDER BY player) FROM score JOIN totals USING (player) AS j
using_alias_grouped: SELECT to_jsonb(j), count(*) FROM score JOIN totals USING (player) AS j GROUP BY 1
grouping_outer: SELECT player, (SELECT grouping(player)) FROM score GROUP BY player
grouping_having: SELECT player, grouping(player) FROM score GROUP BY player HAVING EXISTS (SELECT WHERE grouping(player) = 0)
$$);
INSERT INTO score VALUES (1, 10), (2, 15);
SELECT differences();
INSERT INTO score VALUES (1, 20);
SELECT differences();
CALL reload_queries();
INSERT INTO score VALUES (2, 25), (3, 1);
SELECT differences(), result('board');
SELECT result('using_alias_grouped'), result('using_alias_grouped_weir_query');
