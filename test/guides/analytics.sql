CREATE TABLE item AS SELECT n AS id, n % 5 AS kind FROM generate_series(1, 100) n;
CREATE TABLE sale AS
  SELECT n % 100 AS item, n % 1000 AS amount, date '2024-01-01' + n % 365 AS day FROM generate_series(1, 50000) n;
ANALYZE item, sale;
