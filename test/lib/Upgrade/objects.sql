-- What weir 0.1.0 is given to keep, besides the queries of Upgrade::Workload.  EveryCall's arguments
-- name the relations in schema "private" and the statement "statement".
CREATE SCHEMA private AUTHORIZATION app;
SET ROLE app;

CREATE TABLE private.item AS SELECT n AS id, 'item ' || n AS name FROM generate_series(1, 1000) n;
CREATE TABLE private.ranged (id int, name text) PARTITION BY RANGE (id);
CREATE TABLE private.low PARTITION OF private.ranged FOR VALUES FROM (MINVALUE) TO (500);
CREATE TABLE private.high PARTITION OF private.ranged DEFAULT;
INSERT INTO private.ranged TABLE private.item;
SELECT weir.attach('private.ranged');
SELECT weir.accelerate('statement', 'SELECT name FROM private.item WHERE id = $1');
SELECT weir.accelerate('on_path', 'SELECT count(*) FROM ranged WHERE name = $1', '{text}', search_path => 'private');

CREATE TABLE private.event (gone text, k int, v numeric, ts timestamptz) USING weir_stream
  WITH (weir.event_time = ts, weir.lateness = '1 s', weir.retention = '100 years', weir.max_size = '1 GB');
SELECT weir.create_consumer('private.event', 'consumer');
INSERT INTO private.event SELECT md5(n::text), n % 3, n, '2019-12-31' FROM generate_series(1, 10000) n;
SELECT weir.sync();
ALTER TABLE private.event DROP gone, ADD added int DEFAULT 7;
SELECT count(*) FROM weir.read(NULL::private.event, 'consumer', 25);
SELECT weir.erase('private.event', 'v = 5');

CREATE TABLE private.result USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT k, weir.tumble(ts, '1 min') AS w, count(*), sum(v), avg(v::float8) FROM private.event GROUP BY 1, 2;
CREATE TABLE private.failed USING weir_stream WITH (weir.continuous) AS
  SELECT 1 / (v - v) AS never FROM private.event;
CREATE TABLE private.resting WITH (weir.continuous) AS SELECT count(*), sum(v) FROM private.event;

CREATE TABLE private.converted AS SELECT n FROM generate_series(1, 100) n;
CREATE TABLE private.left_alone AS SELECT 1 AS n;
CREATE TABLE private.upgraded AS SELECT 1 AS n;
ALTER TABLE private.converted SET ACCESS METHOD weir_stream;
ALTER TABLE private.left_alone SET ACCESS METHOD weir_stream;
ALTER TABLE private.upgraded SET ACCESS METHOD weir_stream;
SELECT weir.sync();
SELECT weir.pause('private.resting');
RESET ROLE;

CREATE TABLE fact AS SELECT n AS id, n % 10 AS color FROM generate_series(1, 100) n;
CREATE TABLE color (color int PRIMARY KEY, name text);
INSERT INTO color SELECT n, 'color ' || n FROM generate_series(0, 9) n;
CREATE TABLE feed (id int) USING weir_stream;
SELECT weir_shards.distribute('fact', 'id'), weir_shards.distribute('feed', 'id'), weir_shards.replicate('color');
SELECT weir_shards.create_view('colored', 'SELECT id, name FROM fact JOIN color USING (color)');
SELECT weir_shards.create_query('fed', 'SELECT id, count(*) FROM feed GROUP BY id');
SELECT weir_shards.accelerate('colored', 'SELECT name FROM colored WHERE id = $1');
INSERT INTO feed SELECT id FROM fact;
SELECT weir_shards.sync();
