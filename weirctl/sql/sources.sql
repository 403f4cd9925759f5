SELECT source, kind, max(drift) AS drift FROM weir.models GROUP BY 1, 2 ORDER BY 2 DESC, 1
