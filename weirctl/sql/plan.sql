-- The subscription lapses soon after the page stops asking.
SELECT node, parent, operator, rows_in, rows_out, rows_per_second, selectivity, time_ms,
       memory_bytes, seconds
  FROM weir.monitor($1, '10 s') ORDER BY node
