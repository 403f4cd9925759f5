\echo Use "ALTER EXTENSION weir_shards UPDATE" to load this file. \quit
