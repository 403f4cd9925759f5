-- The streams, and the continuous queries that are the application.

SET search_path = ads;

CREATE TABLE location (user_id integer, x integer, y integer, ts timestamptz) USING weir_stream
  WITH (weir.event_time = 'ts', weir.lateness = '200 ms', weir.retention = '10 min');

CREATE TABLE purchase (user_id integer, ad integer, category integer, price integer,
                       store_x integer, store_y integer, ts timestamptz) USING weir_stream
  WITH (weir.event_time = 'ts', weir.lateness = '1 s', weir.retention = '10 min');

CREATE TABLE latest_location WITH (weir.continuous, weir.latency = '1 s') AS
  SELECT DISTINCT ON (user_id) user_id, x, y, ts FROM location ORDER BY user_id, ts DESC;

-- Nobody is offered more than one ad in 5 seconds: in each second, a fifth have their turn.
CREATE VIEW sighting AS
  SELECT DISTINCT ON (user_id, turn) user_id, x, y, ts, weir.tumble(ts, '1 s') AS turn
    FROM location
   WHERE (user_id + floor(date_part('second', ts AT TIME ZONE 'UTC'))::integer) % 5 = 0
   ORDER BY user_id, turn, ts DESC;

-- The best ad within 2 km.  The score stands in for a model: interest counts, and so does nearness.
CREATE TABLE offer USING weir_stream
  WITH (weir.continuous, weir.emit = 'final', weir.event_time = 'ts', weir.lateness = '1 s',
        weir.retention = '10 min') AS
  SELECT DISTINCT ON (user_id, turn) user_id, ad, category, cost, budget_per_minute, ts
    FROM (SELECT s.*, g.ad, g.category, g.cost, g.budget_per_minute, i.strength,
                 sqrt((g.x - s.x) * (g.x - s.x) + (g.y - s.y) * (g.y - s.y)) AS metres
            FROM sighting s
            JOIN interest i USING (user_id)
            JOIN ad_grid g ON (g.cell_x, g.cell_y, g.category) = (s.x / 2000, s.y / 2000, i.category)
         ) nearby
   WHERE metres <= 2000
   ORDER BY user_id, turn, strength / (500 + metres) DESC, ad;

-- An offer is shown if its ad can still pay for it this minute.
CREATE TABLE ad_shown USING weir_stream
  WITH (weir.continuous, weir.emit = 'final', weir.retention = '10 min') AS
  SELECT user_id, ad, category, cost, ts
    FROM (SELECT *, sum(cost) OVER (PARTITION BY ad, date_bin('1 min', ts, '2000-01-01 UTC')
                                    ORDER BY ts, user_id) AS spent
            FROM offer) running
   WHERE spent <= budget_per_minute;

CREATE TABLE sales_by_category WITH (weir.continuous, weir.on_table_change = 'ignore') AS
  SELECT c.name AS category, sum(p.price) / 100 AS sales, count(*) AS purchases
    FROM purchase p JOIN category c ON c.id = p.category GROUP BY 1;

CREATE TABLE sales_by_region WITH (weir.continuous, weir.latency = '500 ms') AS
  SELECT store_x / 5000 * 5 AS km_east, store_y / 5000 * 5 AS km_north, sum(price) / 100 AS sales,
         count(*) AS purchases
    FROM purchase GROUP BY 1, 2;

CREATE TABLE sales_by_time WITH (weir.continuous, weir.emit = 'final') AS
  SELECT weir.tumble(ts, '5 s') AS period, sum(price) / 100 AS sales FROM purchase GROUP BY 1;

CREATE TABLE ad_cost_by_category WITH (weir.continuous, weir.on_table_change = 'ignore') AS
  SELECT c.name AS category, sum(s.cost) / 100 AS cost, count(*) AS ads
    FROM ad_shown s JOIN category c ON c.id = s.category GROUP BY 1;

SELECT weir.create_consumer('ad_shown', 'shoppers');
