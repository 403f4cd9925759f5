CREATE TABLE customer AS SELECT 1 AS customer_id, 'south' AS region;
CREATE TABLE sale AS SELECT 1 AS customer_id, 9.50 AS amount;
