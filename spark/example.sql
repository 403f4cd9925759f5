-- The tables of example.py.  It also runs on one server, without the calls to weir_shards.
CREATE TABLE auction (id bigint PRIMARY KEY, category int, is_open boolean) USING weir;
CREATE TABLE bid (id bigserial, auction bigint, price numeric(10, 2), ts timestamptz DEFAULT now(), note jsonb)
  USING weir_stream WITH (weir.retention = '1 day');
CREATE TABLE category_total (category int, bids bigint, amount numeric) USING weir_stream;

INSERT INTO auction SELECT n, n % 7, n % 3 > 0 FROM generate_series(0, 29999) n;
INSERT INTO bid (auction, price, note)
SELECT n % 1000, n * 37 % 50000 / 100.0, CASE WHEN n % 10 = 0 THEN jsonb_build_object('n', n) END
  FROM generate_series(1, 30000) n;

SELECT weir_shards.distribute('auction', 'id');
SELECT weir_shards.distribute('bid', 'auction');
SELECT weir_shards.distribute('category_total', 'category');
