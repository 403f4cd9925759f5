SELECT extract(epoch FROM rejected_at) AS rejected_at, reason, error, left("row"::text, 500) AS "row"
  FROM weir.rejects WHERE query = $1::regclass ORDER BY rejects.rejected_at DESC LIMIT 10
