CREATE TABLE bid (auction bigint, bidder bigint, price numeric, ts timestamptz)
  USING weir_stream WITH (weir.event_time = 'ts', weir.lateness = '5 s');
CREATE TABLE staff (id int PRIMARY KEY, boss int);
