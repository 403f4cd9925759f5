-- TPC-H's lineitem at scale 1, with the columns that Q1 and Q6 read, in its types.

CREATE TABLE lineitem AS
SELECT n / 4 AS l_orderkey, quantity::numeric(15, 2) AS l_quantity,
       (quantity * price(1 + draw(n, 30, 200000)) * 0.01)::numeric(15, 2) AS l_extendedprice,
       (draw(n, 31, 11) * 0.01)::numeric(15, 2) AS l_discount,
       (draw(n, 32, 9) * 0.01)::numeric(15, 2) AS l_tax,
       CASE WHEN shipped + 1 + draw(n, 33, 30) > '1995-06-17' THEN 'N'
            WHEN draw(n, 34, 2) = 0 THEN 'R' ELSE 'A' END::char(1) AS l_returnflag,
       CASE WHEN shipped > '1995-06-17' THEN 'O' ELSE 'F' END::char(1) AS l_linestatus,
       shipped AS l_shipdate
  FROM (SELECT n, 1 + draw(n, 35, 50) AS quantity,
               date '1992-01-02' + draw(n / 4, 36, 2406) + draw(n, 37, 121) AS shipped
          FROM (SELECT generate_series(0, 5999999)) numbers (n) OFFSET 0) drawn;
