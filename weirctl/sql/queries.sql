SELECT name, state, error, lag, rows_in, rows_out, memory_bytes, workers,
       extract(epoch FROM now()) - extract(epoch FROM watermark) AS watermark_age
  FROM weir.queries ORDER BY name::text
