-- Nexmark's auction site: of 50 events, 1 is a person, 3 are auctions and 46 are bids.  One comes
-- every millisecond.  Bids favour one hot auction and one hot bidder of each hundred.
-- Takes the variables "events" and "files", and writes each kind to two interleaved CSV files.
SET timezone = 'UTC';
SELECT setseed(0.5);

CREATE FUNCTION pg_temp.letters(seed bigint, length int) RETURNS text LANGUAGE sql
  RETURN left(md5(seed::text) || repeat(md5(seed::text || 'x'), length / 32), length);
CREATE FUNCTION pg_temp.pick(choices text[]) RETURNS text LANGUAGE sql VOLATILE
  RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION pg_temp.price() RETURNS bigint LANGUAGE sql VOLATILE
  RETURN round(10 ^ (random() * 6) * 100);
CREATE FUNCTION pg_temp.recent(newest bigint, hot_share float8, span int) RETURNS bigint
  LANGUAGE sql VOLATILE
  RETURN 1000 + CASE WHEN random() < hot_share THEN newest / 100 * 100
                     ELSE greatest(newest - floor(random() * span)::bigint, 0) END;

CREATE TEMP VIEW event AS
  SELECT n, n / 50 AS round, n % 50 AS place, timestamp '2026-01-01' + n * interval '1 ms' AS ts
    FROM generate_series(0, :events::bigint - 1) n;

CREATE TEMP TABLE person AS
  SELECT n, 1000 + round AS id,
         pg_temp.pick('{Ada,Ben,Cleo,Dan,Eva,Finn}') || ' ' || pg_temp.letters(n, 6) AS name,
         pg_temp.letters(n, 7) || '@example.com' AS email,
         pg_temp.letters(-n, 16) AS credit_card,
         pg_temp.pick('{Phoenix,Boise,Portland,Bend,Seattle,Cheyenne}') AS city,
         pg_temp.pick('{AZ,CA,ID,OR,WA,WY}') AS state, ts, pg_temp.letters(n, 130) AS extra
    FROM event WHERE place = 0;

CREATE TEMP TABLE auction AS
  SELECT n, 1000 + round * 3 + place - 1 AS id, pg_temp.letters(n, 20) AS item_name,
         pg_temp.letters(-n, 100) AS description, pg_temp.price() AS initial_bid,
         pg_temp.price() AS reserve, ts,
         ts + (1 + floor(random() * 3400)) * interval '1 ms' AS expires,
         pg_temp.recent(round, 0.75, 1000) AS seller,
         10 + floor(random() * 5)::bigint AS category, pg_temp.letters(n, 330) AS extra
    FROM event WHERE place BETWEEN 1 AND 3;

CREATE TEMP TABLE bid AS
  SELECT n, pg_temp.recent(round * 3 + 2, 0.5, 100) AS auction,
         pg_temp.recent(round, 0.75, 1000) AS bidder, pg_temp.price() AS price,
         CASE WHEN channel < 0 THEN pg_temp.pick('{Google,Facebook,Baidu,Apple}')
              ELSE 'channel-' || channel END AS channel,
         'https://example.com/' || pg_temp.letters(channel, 5) || '/' ||
           pg_temp.letters(channel + 1, 5) || '/' || pg_temp.letters(channel + 2, 5) ||
           '/item.htm?query=1' || CASE WHEN channel % 10 > 0 THEN '&channel_id=' || channel
                                       ELSE '' END AS url,
         ts, pg_temp.letters(n, 68) AS extra
    FROM (SELECT *, floor(random() * 20000)::int - 10000 AS channel
            FROM event WHERE place > 3 OFFSET 0) bids;

SELECT format('COPY (SELECT %s FROM %I WHERE n / 50 %% 2 = %s ORDER BY n) TO %L (FORMAT csv)',
              string_agg(quote_ident(attname), ', ' ORDER BY attnum), kind, half,
              format('%s/%s/%s.csv', :'files', kind, half))
  FROM unnest('{person,auction,bid}'::text[]) kind, generate_series(0, 1) half, pg_attribute
 WHERE attrelid = kind::regclass AND attnum > 1 GROUP BY kind, half \gexec

SELECT format('COPY (SELECT n, n FROM generate_series(0, 9999) n) TO %L (FORMAT csv)',
              :'files' || '/side_input/0.csv') \gexec
