-- Sets the same workload, sent again, beside the first time; then undoes the advice.
SELECT weir.sync() \gset
CREATE TEMP TABLE outcome AS
  SELECT before.tables, after.calls, s.hits, before.total_ms AS ms_before, after.total_ms AS ms_after,
         before.bytes_needed, before.bytes_taken, before.rank
    FROM advice before
    JOIN weir.advise() after USING (query)
    JOIN weir.statements s ON s.name = after.declared_as
   WHERE before.rank <= 3;
\pset footer off
SELECT tables, calls, hits, round(ms_before) AS "ms before", round(ms_after) AS "ms after",
       round(bytes_needed / 1e6, 1) AS "MB estimated", round(bytes_taken / 1e6, 1) AS "MB taken"
  FROM outcome ORDER BY rank;

DO $$ BEGIN
  IF ARRAY(SELECT tables::text FROM outcome WHERE hits = calls ORDER BY 1)
     <> ARRAY['{graph}', '{map}', '{webpage,rootsite}'] THEN
    RAISE 'the first three calls do not serve the three applications';
  END IF;
END $$;

\o /dev/null
SELECT weir.decelerate(name) FROM weir.statements;
SELECT weir.detach_all();
DROP TABLE advice;
SELECT weir.sync();
