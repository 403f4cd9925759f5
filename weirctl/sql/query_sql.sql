SELECT pg_get_viewdef(definition, true) AS sql FROM weir.queries WHERE name = $1::regclass
