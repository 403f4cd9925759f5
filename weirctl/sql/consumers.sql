SELECT stream, name, state, position, lag FROM weir.consumers ORDER BY stream::text, name
