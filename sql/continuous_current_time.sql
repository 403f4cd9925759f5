-- A result that reads the clock stays equal to its SELECT while the clock moves.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE task (seq int, id int, k int, due timestamptz, day date, local timestamp) USING weir_stream;
CREATE TABLE latest (LIKE task);

-- A zone in which midnight is some seconds away.  A slow machine misses it, and only tests less.
SELECT date_trunc('second', now()) + '5 s' AS midnight \gset
-- PostgreSQL wants an offset of whole minutes at the start of 2000, so it is UTC around New Year.
SELECT format('ODD%sUTC0,J365/%s,J1/0:01', t, time '23:59' - t) AS zone
  FROM CAST(:'midnight' AT TIME ZONE 'UTC' AS time) t \gset
SET TimeZone = :'zone';

CREATE TABLE definitions AS SELECT $$
week@: SELECT id FROM @ WHERE day >= current_date - 1
today@: SELECT id FROM @ WHERE due::date = current_date
since@: SELECT id FROM @ WHERE due >= current_date AND local < current_date + 1
month@: SELECT id FROM @ WHERE day >= date_trunc('month', now())
between@: SELECT id FROM @ WHERE local BETWEEN now() - interval '1 day' AND now()
elapsed@: SELECT id FROM @ WHERE now() - due < interval '1 day' AND interval '1 month' > due - now()
unequal@: SELECT id FROM @ WHERE 1 <> current_date - due::date
epoch@: SELECT id FROM @ WHERE extract(epoch FROM now() - due) >= 86400
days@: SELECT id FROM @ WHERE current_date - nullif(day, 'infinity') <= 1
either@: SELECT id FROM @ WHERE k = 1 OR due < now()
neither@: SELECT id FROM @ WHERE day NOT BETWEEN current_date - 1 AND current_date
flags@: SELECT id, due < now() AS late, day = current_date AS today, CASE WHEN local > localtimestamp THEN 'open' END FROM @
filters@: SELECT k, count(*) FILTER (WHERE due > now() - interval '1 day'), max(due) < now() AS done FROM @ GROUP BY k
buckets@: SELECT due < now() AS late, CASE WHEN due < now() THEN 0 WHEN day > current_date THEN 2 ELSE 1 END, count(*) FROM @ GROUP BY 2, 1
distinct@: SELECT DISTINCT k, due < now() AS late FROM @
named@: WITH p AS (SELECT now() - interval '1 day' AS cutoff) SELECT id FROM @, p WHERE due > cutoff AND due < (SELECT now())
ages@: SELECT id, age(due), current_date - due::date AS days FROM @
by_age@: SELECT current_date - due::date AS days, count(*), current_date FROM @ GROUP BY 1
weekday@: SELECT id FROM @ WHERE extract(dow FROM due) = extract(dow FROM now())
number@: SELECT id FROM @ WHERE extract(epoch FROM due) > extract(epoch FROM now())
joined@: SELECT a.id, b.id AS other FROM @ a LEFT JOIN @ b ON a.k = b.k AND (b.due < now() OR greatest(a.day, b.day) = current_date)
nearest@: SELECT a.seq, b.seq AS other FROM @ a, LATERAL (SELECT seq FROM @ WHERE day <= least(a.day, current_date) ORDER BY day DESC, seq LIMIT 1) b
running@: SELECT id, seq, count(*) FILTER (WHERE due < now()) OVER (PARTITION BY k ORDER BY seq) FROM @
gaps@: SELECT d::date, count(id) FROM generate_series(current_date - 2, current_date, interval '1 day') d LEFT JOIN @ ON day = d::date GROUP BY 1
gaps_named@: SELECT d, count(id) FROM (SELECT current_date - n AS d FROM generate_series(0, 2) n) s LEFT JOIN @ ON day = d GROUP BY 1
listed@: SELECT label, count(id) FROM (VALUES ('yesterday', current_date - 1), ('today', current_date)) l (label, d) LEFT JOIN @ ON day = d GROUP BY 1
$$ AS text;

-- Rows lie whole days from midnight, so every result changes then and at no other time.
CREATE PROCEDURE play(first int, last int, midnight timestamptz) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO task SELECT n, n % 11, n % 4, due, CASE n % 17 WHEN 5 THEN 'infinity' WHEN 6 THEN '999999-01-01' ELSE due::date END, due
      FROM generate_series(first, last) n, LATERAL (SELECT midnight + (nullif(n % 7, 6) - 3) * interval '1 day' AS due) d;
    DELETE FROM latest WHERE id IN (SELECT id FROM task WHERE seq >= first);
    INSERT INTO latest SELECT DISTINCT ON (id) * FROM task WHERE seq >= first ORDER BY id, seq DESC;
END;
CALL play(1, 20, :'midnight');
DO $$ DECLARE input text; BEGIN FOREACH input IN ARRAY '{task, latest}'::text[] LOOP
    EXECUTE format('CALL maintain(%L)', replace((SELECT text FROM definitions), '@', input));
END LOOP; END $$;

-- Waits for the results to agree at some time after the given one.  It does not wake their queries.
CREATE PROCEDURE agree_after(moment timestamptz, INOUT wrong text = NULL) LANGUAGE plpgsql AS $$
BEGIN
    LOOP
        COMMIT;
        SELECT string_agg(name, ' ') INTO wrong FROM maintained
         WHERE now() < moment OR rows_of('TABLE ' || name) <> rows_of('TABLE ' || name || '_weir_query');
        EXIT WHEN wrong IS NULL OR now() > moment + '1 min';
        PERFORM pg_sleep(0.1);
    END LOOP;
END $$;
CALL agree_after(now());
CALL play(21, 25, :'midnight');
CALL reload_queries();
CALL agree_after(now());
CALL agree_after(:'midnight');
CALL play(26, 40, :'midnight');
SELECT differences();

-- Comparisons cost only the rows that cross.  Anything else joins the rows to the time.
SELECT string_agg(name, ' ') FROM maintained WHERE name LIKE '%task' AND EXISTS (SELECT FROM weir.explain(name) line WHERE line LIKE '%Current Time%');
SELECT weir.explain('eithertask');
SELECT weir.explain('numbertask');

-- now() itself changes at every step.
CREATE TABLE stamped WITH (weir.continuous) AS SELECT count(*), now() AS as_of FROM task;
SELECT now() AS before \gset
INSERT INTO task (seq, id) VALUES (41, 1);
SELECT result(format('(SELECT count, as_of > %L FROM stamped) s', :'before'));
CREATE TABLE overdue WITH (weir.continuous) AS SELECT id, now() - due AS by FROM task;
DROP TABLE overdue;
