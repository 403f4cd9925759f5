-- Reading the view works out every model, so it is read once.  Only the source $1, or else the first,
-- has its points.
SELECT source, kind, attribute, model, rows, null_fraction, distinct_values, drift,
       CASE WHEN source = first_value(source) OVER (ORDER BY source <> $1, kind DESC, source)
            THEN points END AS points
  FROM (SELECT *, row_number() OVER () AS place FROM weir.models) m
 ORDER BY kind DESC, source, place
