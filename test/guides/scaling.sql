CREATE TABLE map AS SELECT 1 AS src, 2 AS dst, ':1::2:'::text AS path, 5 AS length;
CREATE TABLE rootsite (id int PRIMARY KEY, summary text);
CREATE TABLE webpage (id int PRIMARY KEY, root_site_id int, language text);
INSERT INTO rootsite VALUES (1, 'news');
INSERT INTO webpage SELECT n, 1, CASE WHEN n % 2 = 0 THEN 'en' ELSE 'fr' END FROM generate_series(1, 100) n;
CREATE TABLE graph AS
  SELECT a AS src, (a + d) % 1000 AS dst FROM generate_series(0, 999) a, generate_series(1, 10) d;
CREATE TABLE bid (auction bigint, price numeric, ts timestamptz)
  USING weir_stream WITH (weir.event_time = 'ts', weir.lateness = '5 s');
INSERT INTO bid SELECT n, n, '2024-03-01' FROM generate_series(1, 9) n;
ANALYZE map, rootsite, webpage, graph;
