SELECT name, state, reason, hits, fallbacks, fallback_reasons, timed_hits, mean_ms,
       to_json(time_histogram) AS time_histogram, bytes
  FROM weir.statements ORDER BY name
