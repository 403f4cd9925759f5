-- The Star Schema Benchmark at scale 1, with the columns and distributions that its queries touch.

CREATE TABLE dates AS
SELECT to_char(d, 'YYYYMMDD')::int AS d_datekey, extract(year FROM d)::int AS d_year,
       to_char(d, 'YYYYMM')::int AS d_yearmonthnum, to_char(d, 'MonYYYY') AS d_yearmonth,
       (extract(doy FROM d)::int - 1) / 7 + 1 AS d_weeknuminyear
  FROM generate_series(timestamp '1992-01-01', '1998-12-31', '1 day') d;

CREATE TEMP TABLE cities AS
SELECT (nation.number - 1) * 10 + digit AS number, rpad(name, 9) || digit AS city, name AS nation,
       ('{AFRICA, AMERICA, ASIA, EUROPE, MIDDLE EAST}'::text[])[(nation.number + 4) / 5] AS region
  FROM unnest('{ALGERIA, ETHIOPIA, KENYA, MOROCCO, MOZAMBIQUE, ARGENTINA, BRAZIL, CANADA, PERU,
                UNITED STATES, CHINA, INDIA, INDONESIA, JAPAN, VIETNAM, FRANCE, GERMANY, ROMANIA,
                RUSSIA, UNITED KINGDOM, EGYPT, IRAN, IRAQ, JORDAN, SAUDI ARABIA}'::text[])
         WITH ORDINALITY nation (name, number),
       generate_series(0, 9) digit;

CREATE TABLE customer AS
SELECT n AS c_custkey, 'Customer#' || n AS c_name, city AS c_city, nation AS c_nation,
       region AS c_region
  FROM generate_series(1, 30000) n JOIN cities ON number = draw(n, 1, 250) ORDER BY n;

CREATE TABLE supplier AS
SELECT n AS s_suppkey, 'Supplier#' || n AS s_name, city AS s_city, nation AS s_nation,
       region AS s_region
  FROM generate_series(1, 2000) n JOIN cities ON number = draw(n, 2, 250) ORDER BY n;

CREATE TABLE part AS
SELECT n AS p_partkey, maker AS p_mfgr, maker || 1 + draw(n, 4, 5) AS p_category,
       maker || 1 + draw(n, 4, 5) || 1 + draw(n, 5, 40) AS p_brand1
  FROM generate_series(1, 200000) n, LATERAL (SELECT 'MFGR#' || 1 + draw(n, 3, 5)) m (maker);

-- Four lines to an order, whose dates are in no order.
CREATE TABLE lineorder AS
SELECT n / 4 AS lo_orderkey, 1 + draw(n / 4, 6, 30000) AS lo_custkey, part AS lo_partkey,
       1 + draw(n, 8, 2000) AS lo_suppkey,
       (SELECT array_agg(d_datekey ORDER BY d_datekey) FROM dates)[1 + draw(n / 4, 9, 2406)]
         AS lo_orderdate,
       quantity AS lo_quantity, quantity * price(part) AS lo_extendedprice, discount AS lo_discount,
       quantity * price(part) * (100 - discount) / 100 AS lo_revenue,
       price(part) * 6 / 10 AS lo_supplycost
  FROM (SELECT n, 1 + draw(n, 7, 200000) AS part, 1 + draw(n, 10, 50) AS quantity,
               draw(n, 11, 11) AS discount
          FROM (SELECT generate_series(0, 5999999)) numbers (n) OFFSET 0) drawn;

ALTER TABLE dates ADD PRIMARY KEY (d_datekey);
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
ALTER TABLE part ADD PRIMARY KEY (p_partkey);

-- Bids, in order of time
CREATE TABLE bid AS
SELECT draw(n, 20, 11000)::bigint AS auction, draw(n, 21, 400000)::bigint AS bidder,
       100 + draw(n, 22, 100000)::bigint AS price,
       timestamp '2024-01-01' + n * interval '1 ms' AS ts
  FROM (SELECT generate_series(0, 9999999)) numbers (n);

CREATE TABLE person AS
SELECT n::bigint AS id, draw(n, 23, 50)::bigint AS state FROM generate_series(0, 399999) n;
ALTER TABLE person ADD PRIMARY KEY (id);
