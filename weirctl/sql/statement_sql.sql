SELECT sql FROM weir.statements WHERE name = $1
