-- A web shop, with the indexes that serve suite.ini's statements best, covering ones included.
-- The data is synthetic and deterministic.  Scale adds customers and products, and leaves alone
-- how much each has, so a statement's answer is the same size at every scale.
\set ON_ERROR_STOP on
SELECT (50000 * :scale)::int AS customers, (30000 * :scale)::int AS products,
       (300000 * :scale)::int AS orders, (600 * :scale)::int AS categories,
       (1000 * :scale)::int AS brands, (3000 * :scale)::int AS tags \gset

-- All of it is in memory.
ALTER DATABASE :"DBNAME" SET random_page_cost = 1.1;

CREATE FUNCTION pg_temp.pick(a bigint, b bigint, n bigint) RETURNS int
  LANGUAGE sql IMMUTABLE RETURN (hashint8extended(a, b) & 9223372036854775807) % n;
CREATE FUNCTION pg_temp.word(a bigint, b bigint) RETURNS text
  LANGUAGE sql IMMUTABLE RETURN translate(left(md5((a * 64 + b)::text), 8), '0123456789', 'ghiklmnors');
CREATE FUNCTION pg_temp.moment(minutes bigint) RETURNS timestamptz
  LANGUAGE sql STABLE RETURN timestamptz '2024-01-01 00:00+00' + minutes * interval '1 minute';

CREATE TABLE country (id int PRIMARY KEY, code varchar(2) NOT NULL, name text NOT NULL, vat numeric(4,2));
INSERT INTO country
SELECT i, chr(65 + i / 26) || chr(65 + i % 26), initcap(pg_temp.word(i, 1)), 5 + i % 20
  FROM generate_series(0, 199) i;

CREATE TABLE customer (
  id bigint PRIMARY KEY, public_id uuid NOT NULL UNIQUE, email varchar(254) NOT NULL,
  name varchar(100) NOT NULL, country_id int NOT NULL, active bool NOT NULL, created_at timestamptz NOT NULL);
INSERT INTO customer
SELECT i, md5(i::text)::uuid, initcap(pg_temp.word(i, 2)) || i || '@example.com',
       initcap(pg_temp.word(i, 3) || ' ' || pg_temp.word(i, 4)), pg_temp.pick(i, 1, 200),
       pg_temp.pick(i, 2, 20) > 0, pg_temp.moment(i)
  FROM generate_series(0, :customers - 1) i;
CREATE UNIQUE INDEX ON customer (lower(email));

CREATE TABLE permission (id int PRIMARY KEY, codename varchar(100) NOT NULL UNIQUE);
CREATE TABLE role_permission (role_id int, permission_id int, PRIMARY KEY (role_id, permission_id));
CREATE TABLE customer_role (customer_id bigint, role_id int, PRIMARY KEY (customer_id, role_id));
INSERT INTO permission SELECT i, 'can_' || pg_temp.word(i, 5) FROM generate_series(0, 99) i;
INSERT INTO role_permission
SELECT DISTINCT r, pg_temp.pick(r, k, 100) FROM generate_series(0, 39) r, generate_series(1, 8) k ORDER BY 1, 2;
INSERT INTO customer_role
SELECT DISTINCT c, pg_temp.pick(c, k, 40) FROM generate_series(0, :customers - 1) c, generate_series(1, 3) k
 ORDER BY 1, 2;

CREATE TABLE category (id int PRIMARY KEY, parent_id int, name text NOT NULL);
CREATE INDEX ON category (parent_id) INCLUDE (id, name);
CREATE TABLE brand (id int PRIMARY KEY, name text NOT NULL, country_id int NOT NULL);
CREATE TABLE tag (id int PRIMARY KEY, name text NOT NULL);
INSERT INTO category
SELECT i, nullif(i / 6, i), initcap(pg_temp.word(i, 6)) FROM generate_series(0, :categories - 1) i;
INSERT INTO brand
SELECT i, initcap(pg_temp.word(i, 7)), pg_temp.pick(i, 3, 200) FROM generate_series(0, :brands - 1) i;
INSERT INTO tag SELECT i, pg_temp.word(i, 8) FROM generate_series(0, :tags - 1) i;

CREATE TABLE product (
  id bigint PRIMARY KEY, sku varchar(20) NOT NULL UNIQUE, name varchar(200) NOT NULL,
  category_id int NOT NULL, brand_id int NOT NULL, price numeric(10,2) NOT NULL, active bool NOT NULL,
  attributes jsonb NOT NULL, description text);
INSERT INTO product
SELECT i, 'SKU-' || lpad(i::text, 7, '0'), pg_temp.word(i, 9) || ' ' || pg_temp.word(i, 10),
       pg_temp.pick(i, 4, :categories), pg_temp.pick(i, 5, :brands), 1 + pg_temp.pick(i, 6, 50000) / 100.0,
       pg_temp.pick(i, 7, 10) > 0,
       jsonb_build_object('colour', (ARRAY['red', 'green', 'blue', 'black'])[1 + pg_temp.pick(i, 8, 4)],
                          'grams', pg_temp.pick(i, 9, 5000)),
       repeat(pg_temp.word(i, 11) || ' ', 20)
  FROM generate_series(0, :products - 1) i;
CREATE INDEX ON product (category_id, price, id) INCLUDE (name, brand_id, active);
CREATE INDEX ON product (brand_id) INCLUDE (id, category_id, price);
CREATE INDEX ON product (category_id, (attributes ->> 'colour'));
CREATE INDEX ON product (name text_pattern_ops) INCLUDE (id);
CREATE INDEX ON product (name) INCLUDE (id);

CREATE TABLE translation (product_id bigint, locale varchar(5), name text NOT NULL, PRIMARY KEY (product_id, locale));
INSERT INTO translation
SELECT p, locale, pg_temp.word(p, 11 + n)
  FROM generate_series(0, :products - 1) p, unnest('{de,es,fr,ja}'::text[]) WITH ORDINALITY l (locale, n)
 WHERE pg_temp.pick(p, 10 + n, 4) > 0 ORDER BY 1, 2;

CREATE TABLE product_tag (product_id bigint, tag_id int, PRIMARY KEY (product_id, tag_id));
INSERT INTO product_tag
SELECT DISTINCT p, (pg_temp.pick(p, 20, :tags) + pg_temp.pick(p, 20 + k, 8)) % :tags
  FROM generate_series(0, :products - 1) p, generate_series(1, 5) k ORDER BY 1, 2;
CREATE INDEX ON product_tag (tag_id, product_id);

CREATE TABLE stock (product_id bigint, warehouse_id int, quantity int NOT NULL);
INSERT INTO stock
SELECT p, w, greatest(0, pg_temp.pick(p, 30 + w, 100) - 60)
  FROM generate_series(0, :products - 1) p, generate_series(1, 4) w ORDER BY 1, 2;
ALTER TABLE stock ADD PRIMARY KEY (product_id, warehouse_id) INCLUDE (quantity);

CREATE TABLE price (product_id bigint, valid_from date, valid_to date NOT NULL, amount numeric(10,2) NOT NULL);
INSERT INTO price
SELECT p, date '2024-01-01' + 45 * k, date '2024-01-01' + 45 * (k + 1), 1 + pg_temp.pick(p, 40 + k, 50000) / 100.0
  FROM generate_series(0, :products - 1) p, generate_series(0, 7) k ORDER BY 1, 2;
ALTER TABLE price ADD PRIMARY KEY (product_id, valid_from) INCLUDE (valid_to, amount);

CREATE TABLE promotion (id int PRIMARY KEY, product_id bigint NOT NULL, during tstzrange NOT NULL, percent int NOT NULL);
INSERT INTO promotion
SELECT i, pg_temp.pick(i, 50, :products),
       tstzrange(pg_temp.moment(i * 10), pg_temp.moment(i * 10 + 10 + pg_temp.pick(i, 51, 80))), 5 + i % 8 * 5
  FROM generate_series(0, :products - 1) i;
CREATE INDEX ON promotion USING spgist (during);

CREATE TABLE network (block cidr NOT NULL, country_id int NOT NULL);
INSERT INTO network
SELECT set_masklen(inet '10.0.0.0' + i * 256::bigint, 24 + i % 2), pg_temp.pick(i, 52, 200)
  FROM generate_series(0, :customers - 1) i;
CREATE INDEX ON network USING spgist (block);

CREATE TABLE review (
  id bigint PRIMARY KEY, product_id bigint NOT NULL, customer_id bigint NOT NULL, rating smallint NOT NULL,
  title text NOT NULL, created_at timestamptz NOT NULL);
INSERT INTO review
SELECT i, pg_temp.pick(i, 53, :products), pg_temp.pick(i, 54, :customers), 1 + pg_temp.pick(i, 55, 5),
       pg_temp.word(i, 20) || ' ' || pg_temp.word(i, 21), pg_temp.moment(i)
  FROM generate_series(0, :orders - 1) i;
CREATE INDEX ON review (product_id, created_at) INCLUDE (id, rating, customer_id, title);
CREATE INDEX ON review (customer_id, product_id);

CREATE TABLE orders (
  id bigint PRIMARY KEY, customer_id bigint NOT NULL, status varchar(10) NOT NULL,
  total numeric(12,2) NOT NULL, placed_at timestamptz NOT NULL);
INSERT INTO orders
SELECT i, pg_temp.pick(i, 56, :customers),
       (ARRAY['delivered', 'delivered', 'delivered', 'shipped', 'paid', 'cancelled'])[1 + pg_temp.pick(i, 57, 6)],
       5 + pg_temp.pick(i, 58, 90000) / 100.0, pg_temp.moment(i)
  FROM generate_series(0, :orders - 1) i;
CREATE INDEX ON orders (customer_id, placed_at) INCLUDE (id, status, total);
CREATE INDEX ON orders (placed_at, id) INCLUDE (customer_id, status, total);

CREATE TABLE order_item (order_id bigint, line int, product_id bigint NOT NULL, quantity int NOT NULL,
                         unit_price numeric(10,2) NOT NULL);
INSERT INTO order_item
SELECT o, line, pg_temp.pick(o, 60 + line, :products), 1 + pg_temp.pick(o, 70 + line, 3),
       1 + pg_temp.pick(o, 80 + line, 50000) / 100.0
  FROM generate_series(0, :orders - 1) o, generate_series(1, 1 + pg_temp.pick(o, 59, 5)) line;
ALTER TABLE order_item ADD PRIMARY KEY (order_id, line) INCLUDE (product_id, quantity, unit_price);
CREATE INDEX ON order_item (product_id) INCLUDE (order_id, quantity, unit_price);

CREATE TABLE visit (customer_id bigint NOT NULL, product_id bigint NOT NULL, day date NOT NULL)
  PARTITION BY RANGE (day);
CREATE TABLE visit_q1 PARTITION OF visit FOR VALUES FROM ('2024-01-01') TO ('2024-04-01');
CREATE TABLE visit_q2 PARTITION OF visit FOR VALUES FROM ('2024-04-01') TO ('2024-07-01');
CREATE TABLE visit_q3 PARTITION OF visit FOR VALUES FROM ('2024-07-01') TO ('2024-10-01');
CREATE TABLE visit_q4 PARTITION OF visit FOR VALUES FROM ('2024-10-01') TO ('2025-01-01');
INSERT INTO visit
SELECT pg_temp.pick(i, 90, :customers), pg_temp.pick(i, 91, :products), date '2024-01-01' + (i * 366 / :orders)::int
  FROM generate_series(0::bigint, :orders - 1) i;
CREATE INDEX ON visit (customer_id, day) INCLUDE (product_id);

CREATE VIEW product_card AS
SELECT p.id, p.sku, p.name, p.price, b.name AS brand, c.name AS category, parent.name AS department
  FROM product p JOIN brand b ON b.id = p.brand_id JOIN category c ON c.id = p.category_id
  LEFT JOIN category parent ON parent.id = c.parent_id;

VACUUM (FREEZE, ANALYZE);
