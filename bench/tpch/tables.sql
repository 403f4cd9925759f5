-- Tables with TPC-H's columns, sizes and distributions, made by hashing row numbers.
--
--   psql --set scale=0.1 --file tables.sql
--
-- With --set variety=2, each list of names is cut to its first two.  The queries ask for those, so
-- they find rows even at a scale of 0.001.

\if :{?variety}
\else
\set variety 1000
\endif

CREATE TABLE region (r_regionkey int, r_name char(25), r_comment varchar(152));
CREATE TABLE nation (n_nationkey int, n_name char(25), n_regionkey int, n_comment varchar(152));
CREATE TABLE supplier (s_suppkey int, s_name char(25), s_address varchar(40), s_nationkey int,
                       s_phone char(15), s_acctbal numeric(15, 2), s_comment varchar(101));
CREATE TABLE customer (c_custkey int, c_name varchar(25), c_address varchar(40), c_nationkey int,
                       c_phone char(15), c_acctbal numeric(15, 2), c_mktsegment char(10), c_comment varchar(117));
CREATE TABLE part (p_partkey int, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25),
                   p_size int, p_container char(10), p_retailprice numeric(15, 2), p_comment varchar(23));
CREATE TABLE partsupp (ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15, 2),
                       ps_comment varchar(199));
CREATE TABLE orders (o_orderkey int, o_custkey int, o_orderstatus char(1), o_totalprice numeric(15, 2),
                     o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int,
                     o_comment varchar(79));
CREATE TABLE lineitem (l_orderkey int, l_partkey int, l_suppkey int, l_linenumber int, l_quantity numeric(15, 2),
                       l_extendedprice numeric(15, 2), l_discount numeric(15, 2), l_tax numeric(15, 2),
                       l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date,
                       l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44));

CREATE SCHEMA tpch;

-- A number from 0 to count - 1.  Each column has a stream of its own, and each edition of a row 100 streams.
CREATE FUNCTION tpch.draw(n int, stream int, count int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN (hashint4extended(n, stream) & 2147483647)::int % count;

CREATE FUNCTION tpch.pick(n int, stream int, count int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN tpch.draw(n, stream, least(count, :variety));

CREATE FUNCTION tpch.pick(n int, stream int, names text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN names[1 + tpch.pick(n, stream, cardinality(names))];

CREATE FUNCTION tpch.scaled(count int) RETURNS int LANGUAGE sql IMMUTABLE RETURN greatest(count * :scale, 4);

CREATE FUNCTION tpch.words(n int, stream int, length int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN substr(repeat('quiet barges carry pale timber past the sleeping mills while clerks count crates, and '
                     'gulls argue over the morning catch beside a rusty crane near the old customs house. ', 3),
              1 + tpch.draw(n, stream, 170), length / 3 + tpch.draw(n, stream + 50, length * 2 / 3));

CREATE FUNCTION tpch.phone(n int, nation int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (10 + nation)::text || '-' || (100 + n % 900)::text || '-' || (100 + n / 7 % 900)::text || '-' || (1000 + n % 8999)::text;

CREATE FUNCTION tpch.colour(n int, stream int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN coalesce(('{forest, green}'::text[])[1 + tpch.pick(n, stream, 92)], 'tint' || tpch.pick(n, stream, 92)::text);

CREATE FUNCTION tpch.price(part int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN (90000 + part / 10 % 20001 + 100 * (part % 1000)) * 0.01;

CREATE FUNCTION tpch.supplier_of(part int, which int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN 1 + (part + part / tpch.scaled(10000) + which * (tpch.scaled(10000) / 4)) % tpch.scaled(10000);

CREATE FUNCTION tpch.order_date(orderkey int) RETURNS date LANGUAGE sql IMMUTABLE
RETURN date '1992-01-01' + tpch.draw(orderkey, -1, 2406);

-- Each of these gives row n, from 1, of its table.  "e" is 100 times the edition, which changes all but the key.

CREATE FUNCTION tpch.region(n int, e int) RETURNS SETOF region LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n - 1, ('{EUROPE, AMERICA, ASIA, AFRICA, MIDDLE EAST}'::text[])[n], tpch.words(n, e, 115);
END;

CREATE FUNCTION tpch.nation(n int, e int) RETURNS SETOF nation LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n - 1,
           ('{FRANCE, GERMANY, ROMANIA, RUSSIA, UNITED KINGDOM, ARGENTINA, BRAZIL, CANADA, PERU, UNITED STATES,
              CHINA, INDIA, INDONESIA, JAPAN, VIETNAM, ALGERIA, ETHIOPIA, KENYA, MOROCCO, MOZAMBIQUE,
              EGYPT, IRAN, IRAQ, JORDAN, SAUDI ARABIA}'::text[])[n],
           (n - 1) / 5, tpch.words(n, e, 114);
END;

CREATE FUNCTION tpch.supplier(n int, e int) RETURNS SETOF supplier LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n, 'Supplier#' || lpad(n::text, 9, '0'), tpch.words(n, e + 1, 40), tpch.pick(n, e + 2, 25),
           tpch.phone(n, tpch.pick(n, e + 2, 25)), (tpch.draw(n, e + 3, 1099999) - 99999) * 0.01,
           CASE tpch.draw(n, e + 4, least(2000, 2 * :variety)) WHEN 0 THEN 'Customer files Complaints'
                ELSE tpch.words(n, e + 5, 100) END;
END;

CREATE FUNCTION tpch.customer(n int, e int) RETURNS SETOF customer LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n, 'Customer#' || lpad(n::text, 9, '0'), tpch.words(n, e + 6, 40), tpch.pick(n, e + 7, 25),
           tpch.phone(n, tpch.pick(n, e + 7, 25)), (tpch.draw(n, e + 8, 1099999) - 99999) * 0.01,
           tpch.pick(n, e + 9, '{BUILDING, AUTOMOBILE, FURNITURE, HOUSEHOLD, MACHINERY}'::text[]),
           tpch.words(n, e + 10, 116);
END;

CREATE FUNCTION tpch.part(n int, e int) RETURNS SETOF part LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n,
           tpch.colour(n, e + 11) || ' ' || tpch.colour(n, e + 12) || ' ' || tpch.colour(n, e + 13) || ' ' ||
             tpch.colour(n, e + 14) || ' ' || tpch.colour(n, e + 15),
           'Manufacturer#' || (1 + tpch.pick(n, e + 16, 5))::text,
           'Brand#' || (11 + 10 * tpch.pick(n, e + 16, 5) + tpch.pick(n, e + 17, 5))::text,
           tpch.pick(n, e + 18, '{PROMO, ECONOMY, STANDARD, SMALL, MEDIUM, LARGE}'::text[]) || ' ' ||
             tpch.pick(n, e + 19, '{ANODIZED, POLISHED, BURNISHED, PLATED, BRUSHED}'::text[]) || ' ' ||
             tpch.pick(n, e + 20, '{BRASS, STEEL, TIN, NICKEL, COPPER}'::text[]),
           1 + tpch.pick(n, e + 21, 50),
           tpch.pick(n, e + 22, '{MED, SM, LG, JUMBO, WRAP}'::text[]) || ' ' ||
             tpch.pick(n, e + 23, '{BOX, PACK, CASE, BAG, JAR, PKG, CAN, DRUM}'::text[]),
           tpch.price(n), tpch.words(n, e + 24, 22);
END;

CREATE FUNCTION tpch.partsupp(n int, e int) RETURNS SETOF partsupp LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT (n + 3) / 4, tpch.supplier_of((n + 3) / 4, n % 4), 1 + tpch.draw(n, e + 25, 9999),
           (100 + tpch.draw(n, e + 26, 99901)) * 0.01, tpch.words(n, e + 27, 198);
END;

-- Every third customer has no orders.
CREATE FUNCTION tpch.orders(n int, e int) RETURNS SETOF orders LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT n, 1 + tpch.draw(n, e + 28, tpch.scaled(100000)) * 3 / 2,
           CASE WHEN tpch.order_date(n) < date '1995-03-10' THEN 'F'
                WHEN tpch.order_date(n) < date '1995-05-20' THEN 'P' ELSE 'O' END,
           (90000 + tpch.draw(n, e + 29, 50000000)) * 0.01, tpch.order_date(n),
           ('{1-URGENT, 2-HIGH, 3-MEDIUM, 4-NOT SPECIFIED, 5-LOW}'::text[])[1 + tpch.draw(n, e + 30, 5)],
           'Clerk#' || lpad((1 + tpch.draw(n, e + 31, tpch.scaled(1000)))::text, 9, '0'), 0,
           CASE tpch.pick(n, e + 32, 93) WHEN 0 THEN 'special handling of requests' ELSE tpch.words(n, e + 33, 78) END;
END;

-- Each order has seven numbers, and uses the first one to seven.  With little variety, some orders are in bulk.
CREATE FUNCTION tpch.lineitem(n int, e int) RETURNS SETOF lineitem LANGUAGE sql IMMUTABLE BEGIN ATOMIC
    SELECT orderkey, partkey, tpch.supplier_of(partkey, tpch.draw(n, e + 34, 4)), 1 + (n - 1) % 7, quantity,
           quantity * tpch.price(partkey), tpch.draw(n, e + 35, 11) * 0.01, tpch.draw(n, e + 36, 9) * 0.01,
           CASE WHEN shipped + transit > date '1995-06-17' THEN 'N' WHEN tpch.draw(n, e + 37, 2) = 0 THEN 'R' ELSE 'A' END,
           CASE WHEN shipped > date '1995-06-17' THEN 'O' ELSE 'F' END,
           shipped, tpch.order_date(orderkey) + 30 + tpch.draw(n, e + 38, 61), shipped + transit,
           tpch.pick(n, e + 39, '{DELIVER IN PERSON, COLLECT COD, NONE, TAKE BACK RETURN}'::text[]),
           tpch.pick(n, e + 40, '{AIR, MAIL, SHIP, REG AIR, RAIL, TRUCK, FOB}'::text[]), tpch.words(n, e + 41, 43)
      FROM (SELECT (n + 6) / 7, 1 + tpch.draw(n, e + 42, tpch.scaled(200000)),
                   50 - tpch.draw(n, e + 43, CASE WHEN (n + 6) / 7 % 10 = 0 THEN least(50, 5 * :variety) ELSE 50 END),
                   tpch.order_date((n + 6) / 7) + 1 + tpch.draw(n, e + 44, 121), 1 + tpch.draw(n, e + 45, 30))
           drawn (orderkey, partkey, quantity, shipped, transit)
     WHERE (n - 1) % 7 <= tpch.draw(orderkey, -2, 7);
END;

CREATE TABLE tpch.tables (name text, numbers int, key text);
INSERT INTO tpch.tables VALUES
    ('region', 5, 'r_regionkey'), ('nation', 25, 'n_nationkey'), ('supplier', tpch.scaled(10000), 's_suppkey'),
    ('customer', tpch.scaled(150000), 'c_custkey'), ('part', tpch.scaled(200000), 'p_partkey'),
    ('partsupp', 4 * tpch.scaled(200000), 'ps_partkey, ps_suppkey'), ('orders', tpch.scaled(1500000), 'o_orderkey'),
    ('lineitem', 7 * tpch.scaled(1500000), 'l_orderkey, l_linenumber');

SELECT format('INSERT INTO %1$I SELECT r.* FROM (SELECT generate_series(1, %2$s)) numbers (n), tpch.%1$I(n, 0) r', name, numbers),
       format('ALTER TABLE %I ADD PRIMARY KEY (%s)', name, key)
  FROM tpch.tables \gexec
CREATE INDEX ON lineitem (l_partkey, l_suppkey);
CREATE INDEX ON lineitem (l_suppkey);
CREATE INDEX ON partsupp (ps_suppkey);
CREATE INDEX ON orders (o_custkey);
SELECT format('VACUUM ANALYZE %I', name) FROM tpch.tables \gexec

-- Changes so many rows, chosen by the edition.  A quarter are deleted.  The others are updated, or put back if they had gone.
CREATE PROCEDURE tpch.change(name text, count int, edition int) LANGUAGE plpgsql AS $$
DECLARE
    about tpch.tables = (SELECT t FROM tpch.tables t WHERE t.name = change.name);
    columns text = (SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0);
BEGIN
    EXECUTE format($sql$
        WITH numbers AS (SELECT tpch.draw(n, $2, $3) + 1 AS n, min(n) AS turn FROM generate_series(1, 4 * $1) n GROUP BY 1),
             chosen AS (SELECT r, tpch.draw(n, $2 + 99, 4) = 0 AS goes FROM numbers, tpch.%1$I(n, $2) r ORDER BY turn LIMIT $1),
             deleted AS (DELETE FROM %1$I WHERE (%2$s) IN (SELECT %2$s FROM (SELECT (r).* FROM chosen WHERE goes) c))
        INSERT INTO %1$I SELECT (r).* FROM chosen WHERE NOT goes
            ON CONFLICT (%2$s) DO UPDATE SET (%3$s) = ROW(excluded.*)$sql$, name, about.key, columns)
    USING count, 100 * edition, about.numbers;
END $$;
