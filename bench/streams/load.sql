-- The events that the streams section loads.  docs/development.md describes them.
CREATE EXTENSION weir;
SELECT setseed(0.5);

CREATE UNLOGGED TABLE bids AS
SELECT 1 + floor(random() * 100000)::bigint AS auction,
       1 + floor(random() * 1000000)::bigint AS bidder,
       floor(100 * 1000 ^ random())::bigint AS price,
       timestamptz '2024-03-01 00:00+00' + (i + 20 * random()) * interval '1 ms' AS ts
  FROM generate_series(1, 2000000) i;

CREATE UNLOGGED TABLE visits AS
SELECT 1 + floor(random() * 1000000)::bigint AS visitor,
       (ARRAY['US', 'DE', 'GB', 'IN', 'FR', 'BR', 'JP', 'CA', 'ES', 'SE'])[1 + floor(10 * random() ^ 2)]
         AS country,
       '/products/' || floor(50000 ^ random()) || '/reviews' AS path,
       substr(md5(i::text), 1, 16) AS request,
       timestamptz '2024-03-01 00:00+00' + (i + 20 * random()) * interval '1 ms' AS ts
  FROM generate_series(1, 1000000) i;

VACUUM ANALYZE bids, visits;

-- Copies bids to a table, a transaction for each.  Only the size matters, so it does not wait.
CREATE PROCEDURE trickle(target regclass, count int) LANGUAGE plpgsql AS $$
DECLARE
  bid bids;
BEGIN
  FOR bid IN SELECT * FROM bids LIMIT count LOOP
    SET LOCAL synchronous_commit = off;
    EXECUTE format('INSERT INTO %s SELECT ($1).*', target) USING bid;
    COMMIT;
  END LOOP;
END$$;
