-- Expressions that must run where stock runs them, and not where it does not.
\pset format unaligned
\pset tuples_only on
CREATE TABLE priced USING weir AS
  SELECT n AS id, n % 10 AS kind, (n / 7.0)::numeric(8, 2) AS price FROM generate_series(1, 3000) n;
-- round, trunc and lpad are built in, and written in SQL.
SELECT weir.accelerate('by_rounded', 'SELECT count(*) FROM priced WHERE round(price) = $1');
SELECT weir.accelerate('filtered', 'SELECT max(lpad(id::text, 6)) FROM priced WHERE kind = $1 AND trunc(price + $2) < 3');
SELECT weir.accelerate('compared', 'SELECT (id, 1) < (5, coalesce(1 / (id - 1), 0)) FROM priced WHERE id = $1');
SELECT weir.accelerate('gated', $$SELECT id FROM priced WHERE $1::text <> '' AND id = $1::text::date - date '2024-01-01'$$);
SELECT weir.accelerate('guarded', 'SELECT id FROM priced WHERE id = CASE WHEN $1::int8 < 1000000 THEN $1::int8::int END');
SELECT weir.sync();
SET weir.require = on;
SET weir.placement = worker;
SELECT count(*) FROM priced WHERE round(price) = 3;
SELECT max(lpad(id::text, 6)) FROM priced WHERE kind = 1 AND trunc(price + 1) < 3;
-- A row comparison stops at the first pair that decides it.
SELECT (id, 1) < (5, coalesce(1 / (id - 1), 0)) FROM priced WHERE id = 1;
SELECT name, worker_hits FROM weir.statements WHERE name IN ('by_rounded', 'filtered') ORDER BY name;

-- A cast of a parameter is not tried when its guard is false.
PREPARE gated AS SELECT id FROM priced WHERE $1::text <> '' AND id = $1::text::date - date '2024-01-01';
EXECUTE gated('');
EXECUTE gated('2024-01-03');
PREPARE guarded AS SELECT id FROM priced WHERE id = CASE WHEN $1::int8 < 1000000 THEN $1::int8::int END;
EXECUTE guarded(99999999999);
EXECUTE guarded(9);

-- Under a LIMIT, outer rows that stock never reads are not read ahead.
SELECT s.* FROM (SELECT 21 / n AS k FROM generate_series(7, 0, -7) n) o,
  LATERAL (SELECT count(*) FROM priced WHERE round(price) = o.k) s LIMIT 1;
RESET ALL;
SELECT count(weir.decelerate(name)) FROM weir.statements WHERE sql LIKE '%priced%';
DROP TABLE priced;
