CREATE EXTENSION weir;

CREATE TABLE graph AS
  SELECT a AS src, (a + d * d) % 20000 AS dst
    FROM generate_series(0, 19999) a, generate_series(1, 30) d;
SELECT weir.accelerate('spam', $$
  SELECT count(*) FROM graph
   WHERE src IN (SELECT dst FROM graph WHERE src = $1)
     AND dst IN (SELECT dst FROM graph WHERE src = $1) $$);

CREATE TABLE bid (auction integer, price integer, ts timestamptz) USING weir_stream
  WITH (weir.event_time = 'ts', weir.lateness = '1 s', weir.retention = '10 s');
CREATE TABLE hot WITH (weir.continuous, weir.retention = '10 s') AS
  SELECT auction, w, count(*), max(price)
    FROM bid, weir.hop(ts, '2 s', '1 s') w WHERE price > 10 GROUP BY 1, 2;
SELECT weir.sync();
