-- The world outside the application.  Both procedures run while ads.setting says so.

SET search_path = ads;

-- People take turns to step up to 100 m in any direction.  A rate that is out of reach is not made
-- up for later.
CREATE PROCEDURE walk() LANGUAGE plpgsql AS $$
DECLARE
  xs integer[] := ARRAY(SELECT x FROM ads.person ORDER BY id);
  ys integer[] := ARRAY(SELECT y FROM ads.person ORDER BY id);
  new_xs integer[];
  new_ys integer[];
  first integer := 1;
  last integer;
  rate integer;
  due timestamptz := clock_timestamp();
BEGIN
  LOOP
    SELECT locations_per_second INTO rate FROM ads.setting WHERE clock_timestamp() < ends_at;
    EXIT WHEN NOT FOUND;
    last := least(first + ceil(rate / 20.0) - 1, cardinality(xs));

    WITH step AS MATERIALIZED (
      SELECT *, 100 * random() AS metres, 2 * pi() * random() AS azimuth
        FROM unnest(xs[first:last], ys[first:last]) WITH ORDINALITY AS walker(x, y, n)
    ), moved AS (
      INSERT INTO ads.location
        SELECT first + n - 1, least(greatest(x + metres * sin(azimuth), 0), 99999),
               least(greatest(y + metres * cos(azimuth), 0), 99999), (SELECT clock_timestamp())
          FROM step
        RETURNING x, y
    )
    SELECT array_agg(x), array_agg(y) INTO new_xs, new_ys FROM moved;
    COMMIT;

    IF rate > 0 THEN
      xs[first:last] := new_xs;
      ys[first:last] := new_ys;
    END IF;
    due := greatest(due + interval '1 s' * coalesce(cardinality(new_xs)::float8 / rate, 0.1),
                    clock_timestamp() - interval '1 s');
    first := last % cardinality(xs) + 1;
    PERFORM pg_sleep_until(due);
  END LOOP;
END $$;

-- An application would send this statement itself.  With $1, weir.advise can read its text.
CREATE FUNCTION product_page(integer, OUT category integer, OUT price integer,
                             OUT store_x integer, OUT store_y integer)
STABLE LANGUAGE plpgsql AS $$
BEGIN
  SELECT a.category, a.price, s.x, s.y INTO category, price, store_x, store_y
    FROM ads.ad a JOIN ads.store s ON s.id = a.store WHERE a.id = $1;
END $$;

-- Some who are shown an ad open its product's page, and buy.
CREATE PROCEDURE shop() LANGUAGE plpgsql AS $$
DECLARE
  percent integer;
BEGIN
  LOOP
    SELECT click_percent INTO percent FROM ads.setting WHERE clock_timestamp() < ends_at;
    EXIT WHEN NOT FOUND;
    INSERT INTO ads.purchase
      WITH click AS MATERIALIZED (
        SELECT user_id, ad FROM weir.read(NULL::ads.ad_shown, 'shoppers', wait => '200 ms')
         WHERE random() * 100 < percent)
      SELECT click.*, page.*, clock_timestamp() FROM click, ads.product_page(click.ad) page;
    COMMIT;
  END LOOP;
END $$;
