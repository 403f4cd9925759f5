-- One of everything, in schema "private", each with a secret in it.  All names are qualified, so
-- that it can run under any search_path.
CREATE TABLE private.item (id pg_catalog.int4, secret pg_catalog.text);
INSERT INTO private.item VALUES (1, 'hush 1'), (2, 'hush 2');
SELECT weir.accelerate('statement',
  $$ SELECT secret, 'hush' FROM private.item WHERE id OPERATOR(pg_catalog.=) $1 $$);

CREATE TABLE private.event (id pg_catalog.int4, secret pg_catalog.text, ts pg_catalog.timestamptz)
  USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
SELECT weir.create_consumer('private.event', 'consumer');

CREATE TABLE private.result WITH (weir.continuous, weir.on_table_change = ignore, weir.on_late = skip) AS
  SELECT item.secret, weir.tumble(ts, '1 min') AS minute, pg_catalog.sum(event.id), pg_catalog.max(event.secret)
    FROM private.event JOIN private.item ON item.id OPERATOR(pg_catalog.=) event.id GROUP BY 1, 2;
CREATE TABLE private.failed USING weir_stream WITH (weir.continuous) AS
  SELECT secret::pg_catalog.int4 FROM private.event;

INSERT INTO private.event VALUES (1, 'hush on time', '2020-01-01 01:00'), (2, 'hush too', '2020-01-01 02:00');
SELECT weir.sync();
INSERT INTO private.event VALUES (1, 'hush late', '2020-01-01 00:00'), (2, 'hush again', '2020-01-01 02:00');
SELECT weir.sync();
