-- Every name and value that a user can choose is markup here.
CREATE EXTENSION pg_stat_statements;
CREATE ROLE guest LOGIN;

CREATE TABLE "<img src=table>" AS SELECT n AS id, n AS v FROM generate_series(1, 100) n;
GRANT SELECT ON "<img src=table>" TO guest;
SELECT weir.accelerate('<img src=statement>', $$
  SELECT v, '</pre><img src=sql>' FROM "<img src=table>" WHERE id = $1 $$);

CREATE TABLE "<img src=stream>" ("<img src=column>" text, x integer, y integer, amount text,
                                 ts timestamptz DEFAULT now())
  USING weir_stream WITH (weir.event_time = 'ts', weir.lateness = '1 s');
SELECT weir.create_consumer('"<img src=stream>"', '<img src=consumer>');

CREATE TABLE "<img src=query>" WITH (weir.continuous) AS
  SELECT "<img src=column>", sum(amount::integer) AS total FROM "<img src=stream>" GROUP BY 1;
CREATE TABLE by_place WITH (weir.continuous) AS
  SELECT x, y, count(*) FROM "<img src=stream>" GROUP BY 1, 2;
CREATE TABLE by_time WITH (weir.continuous) AS
  SELECT weir.tumble(ts, '1 day') AS day, "<img src=column>", count(*) FROM "<img src=stream>"
   GROUP BY 1, 2;
CREATE TABLE both_sides WITH (weir.continuous) AS
  SELECT x FROM "<img src=stream>" WHERE x > 0 UNION ALL SELECT y FROM "<img src=stream>" WHERE y > 0;

SELECT weir.sync();
