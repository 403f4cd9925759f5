SELECT path, length FROM map WHERE src = $1 AND dst = $2 AND path LIKE $3 ORDER BY length
