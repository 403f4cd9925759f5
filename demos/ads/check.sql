-- Once the people have stopped: closes all windows, and compares each result with what PostgreSQL's
-- own executor makes of its definition.  Prints a row for each check, and fails if one does.

SET search_path = ads;

DO $$
DECLARE
  input regclass;
BEGIN
  FOREACH input IN ARRAY '{location, offer, purchase}'::regclass[] LOOP
    PERFORM weir.sync();
    PERFORM weir.advance(input, now() + interval '1 hour');
    COMMIT;
  END LOOP;
  PERFORM weir.sync();
END $$;

SET weir.enabled = off;
SET work_mem = '256MB';

CREATE FUNCTION pg_temp.compare(result regclass, definition regclass, OUT rows bigint,
                                OUT wrong bigint) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('WITH kept AS (TABLE %s), plain AS (TABLE %s)
                  SELECT (SELECT count(*) FROM kept), count(*)
                    FROM ((TABLE kept EXCEPT ALL TABLE plain) UNION ALL
                          (TABLE plain EXCEPT ALL TABLE kept)) difference', result, definition)
     INTO rows, wrong;
END $$;

CREATE TEMPORARY TABLE verdict AS
  SELECT name::text AS checked, c.* FROM weir.queries, pg_temp.compare(name, definition) c
  UNION ALL
  SELECT 'ads are within budget', count(*), count(*) FILTER (WHERE spent > budget_per_minute)
    FROM (SELECT ad AS id, sum(cost) AS spent FROM ad_shown GROUP BY ad, date_trunc('minute', ts)) s
    JOIN ad USING (id)
  UNION ALL
  SELECT 'ads are from nearby', count(*),
         count(*) FILTER (WHERE point(l.x, l.y) <-> point(s.x, s.y) > 2000)
    FROM ad_shown JOIN location l USING (user_id, ts) JOIN ad ON ad.id = ad_shown.ad
    JOIN store s ON s.id = ad.store
  UNION ALL
  SELECT 'purchases follow ads', count(*), count(*) FILTER (WHERE shown IS NULL)
    FROM purchase LEFT JOIN (SELECT DISTINCT user_id, ad FROM ad_shown) shown USING (user_id, ad);

TABLE verdict;

DO $$
BEGIN
  IF EXISTS (SELECT FROM verdict WHERE wrong > 0) THEN
    RAISE 'the answers differ from those of plain SQL';
  END IF;
END $$;
