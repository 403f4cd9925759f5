-- What does not change: a country 100 km square, its stores and their ads, and its people.
-- Places are in metres, and money is in cents.  Takes the psql variable "users".

CREATE SCHEMA ads;
SET search_path = ads;
SELECT setseed(0.5);

CREATE TABLE setting (locations_per_second integer NOT NULL, click_percent integer NOT NULL,
                      ends_at timestamptz NOT NULL);

CREATE TABLE category AS
  SELECT id::integer, name
    FROM unnest('{Books, Clothes, Coffee, Electronics, Garden, Groceries, Health, Music, Pets,
                  Shoes, Sports, Toys}'::text[]) WITH ORDINALITY AS listed(name, id);

CREATE TEMPORARY TABLE town AS
  SELECT id, 12000 + random() * 76000 AS x, 12000 + random() * 76000 AS y,
         4000 + random() * 8000 AS radius
    FROM generate_series(0, 8) id;

-- Most things are near the middle of a town, and the first towns are the largest.
CREATE FUNCTION pg_temp.places(n integer) RETURNS TABLE (id integer, x integer, y integer)
LANGUAGE sql AS $$
  SELECT p.id, least(greatest(t.x + p.spread * t.radius * cos(p.angle), 0), 99999)::integer,
               least(greatest(t.y + p.spread * t.radius * sin(p.angle), 0), 99999)::integer
    FROM (SELECT id, floor(9 * random() ^ 1.5) AS town, sqrt(-2 * ln(1 - random())) AS spread,
                 2 * pi() * random() AS angle
            FROM generate_series(1, n) id) p
    JOIN town t ON t.id = p.town
$$;

CREATE TABLE person AS SELECT * FROM pg_temp.places(:users);

-- One category from each third of the list
CREATE TABLE interest AS
  SELECT id AS user_id, 4 * third + 1 + floor(4 * random() ^ 1.5)::integer AS category,
         1 + floor(10 * random())::integer AS strength
    FROM person, generate_series(0, 2) third;

CREATE TABLE store AS SELECT * FROM pg_temp.places(1000);

CREATE TABLE ad AS
  SELECT (row_number() OVER ())::integer AS id, store.id AS store,
         1 + floor(12 * random())::integer AS category,
         500 + floor(9500 * random() ^ 2)::integer AS price,
         5 + floor(20 * random())::integer AS cost,
         (:users * (0.002 + 0.05 * random()))::integer AS budget_per_minute
    FROM store, generate_series(1, 5);

-- Wildfire's grid: an ad is listed in its store's cell of 2 km, and in the eight around it.
CREATE TABLE ad_grid AS
  SELECT s.x / 2000 + dx AS cell_x, s.y / 2000 + dy AS cell_y, a.category, a.id AS ad, s.x, s.y,
         a.cost, a.budget_per_minute
    FROM ad a JOIN store s ON s.id = a.store, generate_series(-1, 1) dx, generate_series(-1, 1) dy;

ALTER TABLE category ADD PRIMARY KEY (id);
ALTER TABLE store ADD PRIMARY KEY (id);
ALTER TABLE ad ADD PRIMARY KEY (id);
CREATE INDEX ON interest (user_id);
CREATE INDEX ON ad_grid (cell_x, cell_y, category);
ANALYZE category, interest, store, ad, ad_grid;

SELECT weir.attach(name) FROM unnest('{category, interest, ad_grid}'::regclass[]) name;
SELECT weir.accelerate('product_page', $$
  SELECT a.category, a.price, s.x, s.y FROM ad a JOIN store s ON s.id = a.store WHERE a.id = $1 $$);
