CREATE TABLE bid (auction bigint, price numeric) USING weir_stream;
\copy (SELECT 1::bigint, 9.50) TO 'bids.csv' (FORMAT csv, HEADER)
\copy (SELECT 2::bigint, 12.00) TO 'bids.bin' (FORMAT binary)
