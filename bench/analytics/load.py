"""Generates the tables, attaches them, and copies them to a file of DuckDB's.

Usage: load.py DIRECTORY DUCKDB
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from session import duckdb, postgres

FUNCTIONS = """
CREATE EXTENSION weir;
CREATE FUNCTION draw(n int, seed int, choices int) RETURNS int IMMUTABLE PARALLEL SAFE
  RETURN (hashint4extended(n, seed) & 9223372036854775807) % choices;
CREATE FUNCTION price(part int) RETURNS int IMMUTABLE PARALLEL SAFE
  RETURN 90000 + part / 10 % 20001 + 100 * (part % 1000)"""

TABLES = """
SELECT relname, string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
 WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 GROUP BY 1"""


def run_script(name: str) -> None:
    session = postgres()
    session.run((Path(__file__).parent / name).read_text())
    session.close()


def main(directory: Path, program: str) -> None:
    server = postgres()
    server.run(FUNCTIONS)
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_script, ["star.sql", "lineitem.sql"]))
    server.run("VACUUM (FREEZE, ANALYZE)")
    tables = [row.strip().split("|") for row in server.run(TABLES).rows]
    for name, _ in tables:
        server.run(f"SELECT weir.attach('{name}')")
    if program:
        peer = duckdb(program, str(directory / "tables.duckdb"))
        for name, columns in tables:
            file = directory / f"{name}.csv"
            server.run(f"COPY {name} TO '{file}' (FORMAT csv)")
            peer.run(f"CREATE TABLE {name} ({columns}); COPY {name} FROM '{file}' (HEADER false)")
            file.unlink()
        peer.close()
    server.close()


main(Path(sys.argv[1]), sys.argv[2])
