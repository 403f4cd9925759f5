-- What stands above a subquery sees its rows in the subquery's order, as in the plain SELECT.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- No two rows have the same points, and arrival, id and points are in three different orders.
CREATE TABLE score (id int, player int, points int) USING weir_stream;
CREATE TABLE prize AS SELECT n AS worth, 'prize ' || n * 7 % 5 AS label FROM generate_series(1, 4) n;
CREATE VIEW best_first AS SELECT * FROM score ORDER BY points DESC;
CREATE TABLE latest WITH (weir.continuous) AS SELECT DISTINCT ON (id % 7) * FROM score ORDER BY id % 7, id DESC;
CREATE AGGREGATE spelled(text) (sfunc = textcat, stype = text, initcond = '');

CALL maintain($$
limit_of_cte: WITH r AS (SELECT player, sum(points) AS total FROM score GROUP BY 1 ORDER BY total DESC, 1) SELECT * FROM r LIMIT 1
limit_of_view: SELECT id FROM best_first LIMIT 2 OFFSET 1
limit_of_limit: SELECT * FROM (SELECT * FROM score ORDER BY points DESC LIMIT 5) s LIMIT 2
limit_of_filter: SELECT id FROM (SELECT * FROM (TABLE best_first) a WHERE id % 2 = 0) b LIMIT 3
limit_of_distinct: SELECT * FROM (SELECT DISTINCT player FROM score ORDER BY player DESC) s LIMIT 2
limit_of_distinct_on: SELECT * FROM (SELECT DISTINCT ON (player) * FROM score ORDER BY player DESC, points) s LIMIT 2
limit_of_union: SELECT * FROM (SELECT id FROM score UNION SELECT points FROM score ORDER BY 1 DESC) s LIMIT 3
limit_of_branches: (SELECT id FROM best_first LIMIT 2) UNION ALL (SELECT id FROM score ORDER BY points) LIMIT 4
limit_of_hidden_key: SELECT * FROM (SELECT id FROM score ORDER BY nullif(points % 5, 0) DESC NULLS LAST, -points) s LIMIT 4
limit_of_result: SELECT * FROM (SELECT * FROM latest ORDER BY points DESC) s LIMIT 2
limit_with_ties: SELECT player FROM best_first ORDER BY player FETCH FIRST 1 ROW WITH TIES
scalar: SELECT id, (SELECT id FROM best_first LIMIT 1) AS best FROM score
first_of_each: SELECT DISTINCT ON (player) * FROM (SELECT * FROM score ORDER BY player, points DESC) s
podium: SELECT array_agg(points) FROM (SELECT points FROM score ORDER BY points DESC LIMIT 3) s
collected: SELECT string_agg(id::text, ','), jsonb_agg(id), json_object_agg(id, player)::text, sum(id) FROM best_first
last_key_wins: SELECT jsonb_object_agg(player, id) FROM best_first
users_aggregate: SELECT spelled(id || ' ') FROM best_first
lists: SELECT player, array_agg(id) FILTER (WHERE id > 1) FROM (SELECT * FROM score ORDER BY player, points DESC) s GROUP BY 1
own_order_first: SELECT array_agg(id ORDER BY id) FROM best_first
list_of_groups: SELECT array_agg(player) FROM (SELECT player FROM score GROUP BY 1 ORDER BY max(points) DESC) s
list_of_result: SELECT array_agg(id) FROM (SELECT * FROM latest ORDER BY points) s
list_of_rows: SELECT jsonb_agg(s) FROM (SELECT id, points FROM score ORDER BY points DESC LIMIT 3) s
place: SELECT id, row_number() OVER () FROM best_first
place_in_group: SELECT id, row_number() OVER (PARTITION BY player) FROM (SELECT * FROM score ORDER BY player, points DESC) s
first_places: SELECT * FROM (SELECT id, row_number() OVER () AS n FROM best_first) s WHERE n <= 2
neighbours: SELECT id, lag(id) OVER (), lead(id, 2) OVER (), first_value(id) OVER (), ntile(3) OVER () FROM best_first
running: SELECT id, sum(points) OVER (ROWS UNBOUNDED PRECEDING) FROM best_first
moving: SELECT id, sum(points) OVER (ROWS 2 PRECEDING) FROM best_first
peers: SELECT id, row_number() OVER (), rank() OVER (), sum(points) OVER () FROM best_first
window_list: SELECT DISTINCT array_agg(id) OVER () FROM best_first
limit_of_window: SELECT * FROM (SELECT id, count(*) OVER () FROM best_first) s LIMIT 2
list_of_table: SELECT id, array_agg(label) FROM score, LATERAL (SELECT label FROM prize WHERE worth <= player + 2 ORDER BY worth DESC) p GROUP BY id
list_of_sets: SELECT array_agg(n) FROM best_first, unnest(ARRAY[points, player, id]) n
list_of_each_set: SELECT id, string_agg(n::text, ' '), spelled(n || ' ') FROM score, unnest(ARRAY[points, player, id]) n GROUP BY id
list_of_two_sets: SELECT id, array_agg(a * 10 + b) FROM score, generate_series(player, 0, -1) a, generate_series(a, 0, -1) WITH ORDINALITY o (b) GROUP BY id
list_of_absent_set: SELECT id, array_agg(a) FROM score LEFT JOIN generate_series(player, 1, -1) a ON true GROUP BY id
list_of_records: SELECT id, array_agg(key) FROM score, json_each(json_build_object('z', id, 'a', points)) GROUP BY id
list_of_lateral_set: SELECT id, array_agg(n) FROM score, LATERAL (SELECT unnest(ARRAY[points, player, id]) n) l GROUP BY id
list_of_filtered_set: SELECT id, array_agg(n) FROM score LEFT JOIN LATERAL (SELECT n FROM unnest(ARRAY[points, player, id]) n WHERE n > 20) l ON true GROUP BY id
list_of_changing_set: SELECT spelled(n || ' ') FROM (SELECT * FROM latest ORDER BY id) s, unnest(ARRAY[points, player]) n
limit_of_sets: SELECT n FROM (SELECT unnest(ARRAY[points, player, id]) n FROM best_first) s LIMIT 4
place_in_set: SELECT n, row_number() OVER () FROM best_first, unnest(ARRAY[points, player]) n
$$, ', weir.on_table_change = ignore');

CREATE PROCEDURE play(first int, last int) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO score SELECT n * 11 % 31, n % 4, n * 17 % 101 FROM generate_series(first, last) n;
END;
CALL play(1, 4);
SELECT differences();
SELECT result('limit_of_cte'), result('podium'), result('place');
CALL play(5, 12);
SELECT differences();
CALL reload_queries();
CALL play(13, 30);
SELECT differences();

-- An order that nothing above can see costs no state.
CREATE TABLE total WITH (weir.continuous) AS SELECT sum(points), max(id) FROM best_first;
SELECT state_rows('total');

-- A query that 0.1.0 made has no format in its label.  It keeps the plan that fits its state, in
-- which the least row comes first, until it is replaced.
CREATE FUNCTION relabel(anchor regclass, label jsonb) RETURNS text LANGUAGE sql
RETURN error_of(format('SECURITY LABEL FOR weir ON MATERIALIZED VIEW %s IS %L', anchor, label));
BEGIN;
CREATE TABLE old WITH (weir.continuous) AS SELECT points FROM best_first LIMIT 1;
SELECT relabel(objoid, label::jsonb || '{"format": "99"}') FROM pg_seclabel WHERE objoid = 'old_weir'::regclass;
SELECT relabel(objoid, label::jsonb - 'format') FROM pg_seclabel WHERE objoid = 'old_weir'::regclass;
COMMIT;
SELECT result('old'), min(points) FROM score;
SELECT weir.replace('old', pg_get_viewdef('old_weir_query'));
SELECT result('old'), max(points) FROM score;
