-- Each operator of a CQL plan, over data with duplicates and nulls.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE item AS
SELECT n AS id, nullif(n % 11, 10) AS kind, nullif(n * 7 % 13, 0) AS size, 'name' || n % 17 AS name,
       n / 4.0 AS price FROM generate_series(1, 3000) n;
CREATE TABLE kind AS SELECT nullif(n % 9, 8) AS kind, 'label' || n AS label FROM generate_series(1, 14) n;
\set kinds '0; 3; 9; 99; NULL'

-- Select and project
CALL verify('SELECT id, size * 2 + $1, upper(name) FROM item WHERE kind = $1 AND size > 4', :'kinds');
CALL verify('SELECT id FROM item WHERE kind = $1 OR size = $1 OR name IS NULL', :'kinds');
CALL verify('SELECT id FROM item WHERE kind IS NOT DISTINCT FROM $1', :'kinds');
CALL verify('SELECT id FROM item WHERE kind = $1 AND id > $2 AND id <= $3', '1, 12, 100; 1, 100, 12; 1, NULL, 5');
CALL verify('SELECT id FROM item WHERE kind <> ALL ($1) AND id < 50', $$ '{1,2}'; '{}'; '{1,NULL}'; NULL $$);
CALL verify('SELECT id FROM item WHERE id = ANY ($1)', $$ '{1,1,2}'; '{}'; '{{1,2},{3,NULL}}'; NULL $$);
CALL verify('SELECT CASE WHEN size > 1 THEN 12 / (size - 1) END, coalesce(size, -1) FROM item WHERE kind = $1', :'kinds');
CALL verify('SELECT count(*) FROM item');

-- Joins
CALL verify('SELECT id, label FROM item JOIN kind USING (kind) WHERE size = $1', :'kinds');
CALL verify('SELECT id, label FROM item LEFT JOIN kind USING (kind) WHERE size = $1', :'kinds');
CALL verify('SELECT id, label FROM item RIGHT JOIN kind ON item.kind = kind.kind AND id < $1', :'kinds');
CALL verify('SELECT kind, id, label FROM (SELECT * FROM item WHERE id < $1) i FULL JOIN kind USING (kind)', :'kinds');
CALL verify('SELECT id, label FROM item JOIN kind ON item.size < kind.kind WHERE id = $1', :'kinds');
CALL verify('SELECT label, id FROM kind k, LATERAL (SELECT id FROM item WHERE kind = k.kind AND size = $1 ORDER BY id LIMIT 2) i', :'kinds');

-- Semi-joins, anti-joins and other subqueries
CALL verify('SELECT id FROM item WHERE size = $1 AND kind IN (SELECT kind FROM kind)', :'kinds');
CALL verify('SELECT id FROM item i WHERE size = $1 AND NOT EXISTS (SELECT FROM kind WHERE kind = i.kind)', :'kinds');
CALL verify('SELECT id FROM item WHERE id < 30 AND size NOT IN (SELECT kind FROM kind WHERE label > $1)',
            $$ ''; 'label8'; 'z' $$);
CALL verify('SELECT id, size IN (SELECT kind FROM kind), size > ALL (SELECT kind FROM kind WHERE kind < 5) FROM item WHERE kind = $1', :'kinds');
CALL verify('SELECT label, (SELECT max(id) FROM item WHERE kind = k.kind AND size = $1) FROM kind k', :'kinds');

-- Aggregates
CALL verify('SELECT count(*), count(size), sum(size), avg(size), min(name), max(price), sum(price) FROM item WHERE kind = $1', :'kinds');
CALL verify('SELECT size, count(*), count(DISTINCT name), sum(id) FILTER (WHERE id > 99) FROM item WHERE kind = $1 GROUP BY size HAVING count(*) > 20', :'kinds');
CALL verify($$ SELECT string_agg(name, ',' ORDER BY id), percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM item WHERE kind = $1 $$, :'kinds');
CALL verify('SELECT DISTINCT size, name FROM item WHERE kind = $1', :'kinds');
CALL verify('SELECT id, rank() OVER (PARTITION BY name ORDER BY size) FROM item WHERE kind = $1', :'kinds');

-- Sorts and limits
CALL verify('SELECT id FROM item WHERE kind = $1 ORDER BY size DESC, name, id', :'kinds', ordered => true);
CALL verify('SELECT id FROM item WHERE kind = ANY ($1) ORDER BY size NULLS FIRST, id DESC LIMIT $2 OFFSET $3',
            $$ '{1,2}', 5, 0; '{1}', 0, 0; '{3,1}', NULL, 500; '{1}', 5, 9999 $$, ordered => true);
CALL verify('SELECT size FROM item WHERE kind = $1 ORDER BY size FETCH FIRST 3 ROWS WITH TIES', :'kinds', ordered => true);
CALL verify('SELECT DISTINCT ON (size) size, id FROM item WHERE kind = $1 ORDER BY size, id DESC', :'kinds', ordered => true);

-- Set operations and WITH
CALL verify('SELECT size FROM item WHERE kind = $1 UNION ALL SELECT kind FROM kind', :'kinds');
CALL verify('SELECT size FROM item WHERE kind = $1 UNION SELECT kind::bigint FROM kind', :'kinds');
CALL verify('SELECT size FROM item WHERE kind = $1 INTERSECT ALL SELECT kind FROM kind', :'kinds');
CALL verify('SELECT size FROM item WHERE kind = $1 EXCEPT SELECT kind FROM kind', :'kinds');
CALL verify('WITH s AS (SELECT * FROM item WHERE kind = $1) SELECT id FROM s WHERE price > (SELECT avg(price) FROM s)', :'kinds');

-- Errors are those of stock PostgreSQL, in either placement.
CALL accelerate('overflow', 'SELECT id * $1 FROM item WHERE kind = 1');
CALL accelerate('scalar', 'SELECT (SELECT id FROM item WHERE kind = $1)');
CALL accelerate('limit', 'SELECT id FROM item ORDER BY id LIMIT $1');
SET weir.require = on;
SELECT set_config('weir.placement', placement, true), error_of(query)
  FROM unnest('{fused, worker}'::text[]) placement,
       unnest(ARRAY['SELECT id * 2147483647 FROM item WHERE kind = 1',
                    'SELECT (SELECT id FROM item WHERE kind = 1)',
                    'SELECT id FROM item ORDER BY id LIMIT -1']) query
 ORDER BY placement, query;
