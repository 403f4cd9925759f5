CREATE TABLE sale (customer_id int, amount numeric);
CREATE MATERIALIZED VIEW nightly AS SELECT sum(amount) FROM sale;
