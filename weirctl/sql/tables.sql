SELECT relation AS name, state, reason, rows, bytes FROM weir.tables ORDER BY relation::text
