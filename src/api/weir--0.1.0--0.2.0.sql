\echo Use "ALTER EXTENSION weir UPDATE" to load this file. \quit
