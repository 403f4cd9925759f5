SELECT attribute, model, rows, null_fraction, distinct_values, drift, points
  FROM weir.models WHERE source = $1
