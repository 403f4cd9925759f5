WITH candidate AS MATERIALIZED (TABLE weir.decisions)
SELECT decision, name, extract(epoch FROM decided_at) AS decided_at, cause, outcome, candidate, plan,
       was_running, chosen, rows_per_second, speedup, memory_bytes, error
  FROM candidate
 WHERE decision IN (SELECT DISTINCT decision FROM candidate ORDER BY 1 DESC LIMIT 20)
 ORDER BY decision DESC, candidate.candidate
