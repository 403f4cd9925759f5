SELECT bytes FROM weir.lookups
