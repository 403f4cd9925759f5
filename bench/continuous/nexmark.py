"""Nexmark from files to durable results, in weir and in Flink, with the results compared.

    nexmark.py FILES EVENTS [QUERY...]

The PG* variables name a server that can read and write FILES.
"""

import configparser
import importlib.util
import re
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from client import check_queries, psql
from schema import COLUMNS

HERE = Path(__file__).parent
BACKLOG = "backlog"


def load(kinds: list[str], files: Path) -> None:
    """Reads each kind's two files side by side, as Flink does, and then ends the streams."""
    def copy(half: int) -> None:
        psql("BEGIN;" + "".join(f"COPY {kind} FROM '{files}/{kind}/{half}.csv' (FORMAT csv);"
                                for kind in kinds) + "COMMIT;")

    with ThreadPoolExecutor() as sessions:
        list(sessions.map(copy, (0, 1)))
    psql("".join(f"SELECT weir.advance('{kind}', 'infinity');" for kind in kinds)
         + "SELECT weir.sync();")


def load_in_order(files: Path) -> None:
    """Leaves the bids in their stream as they would have come."""
    psql("CREATE TEMP TABLE staged (LIKE bid);"
         + "".join(f"COPY staged FROM '{files}/bid/{half}.csv' (FORMAT csv);" for half in (0, 1))
         + "INSERT INTO bid SELECT * FROM staged ORDER BY ts;"
         "SELECT weir.advance('bid', 'infinity'); SELECT weir.sync();")


def run_weir(name: str, sql: str, emit: str, files: Path) -> float:
    kinds = [kind for kind in COLUMNS if re.search(rf"(FROM|JOIN|a,) {kind}\b", sql)]
    create = ("CREATE TABLE result USING weir_stream "
              f"WITH (weir.continuous, weir.emit = '{emit}', weir.max_memory = '8 GB', "
              f"weir.processing_time = {'now()' in sql}) AS {sql};"
              "SELECT weir.sync();")

    psql("DROP TABLE IF EXISTS result, person, auction, bid;" + "".join(
        f"CREATE TABLE {kind} ({COLUMNS[kind]}) USING weir_stream WITH (weir.event_time = 'ts');"
        for kind in kinds))
    if name == BACKLOG:
        load_in_order(files)
    else:
        psql(create)
    psql("CHECKPOINT;")
    start = time.monotonic()
    if name == BACKLOG:
        psql(create)
    else:
        load(kinds, files)
    seconds = time.monotonic() - start
    check_queries()
    return seconds


def count_differences(output: Path, has_changes: bool) -> int:
    """Of rows whose net counts in weir's result and in Flink's files are not the same"""
    parts = [path for path in output.iterdir() if path.name.startswith("part-")]
    columns = psql("SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) "
                   "FROM pg_attribute WHERE attrelid = 'result_weir_query'::regclass;")
    script = "CREATE TEMP TABLE flink AS SELECT *, 1 AS sign FROM result_weir_query LIMIT 0;\n"
    script += "CREATE TEMP TABLE change (line jsonb);\n"
    for part in parts:
        script += (f"\\copy change FROM '{part}' (FORMAT csv, QUOTE e'\\x01', DELIMITER e'\\x02')\n"
                   if has_changes else f"\\copy flink ({columns}) FROM '{part}' (FORMAT csv)\n")
    return int(psql(script + f"""
        INSERT INTO flink SELECT r.*, sign
          FROM change, (VALUES ('before', -1), ('after', 1)) side (image, sign),
               jsonb_populate_record(NULL::result_weir_query, nullif(line -> image, 'null')) r
         WHERE jsonb_typeof(line -> image) = 'object';
        SELECT count(*) FROM (
          SELECT FROM (SELECT {columns}, -coalesce(sign, 1) AS sign FROM flink UNION ALL
                       SELECT {columns}, {'weir_diff' if has_changes else 1} FROM result) both_sides
           GROUP BY {columns} HAVING sum(sign) <> 0) differing;"""))


def main() -> None:
    files, events = Path(sys.argv[1]), int(sys.argv[2])
    queries = configparser.ConfigParser(interpolation=None)
    queries.read(HERE / "queries.ini")
    psql((HERE / "events.sql").read_text(), f"--set=events={events}", f"--set=files={files}")

    # The first job makes the server's WAL files, and has the JVM compile its hot code.
    run_weir("q0", queries["q0"]["sql"], "final", files)
    has_flink = importlib.util.find_spec("pyflink") is not None
    if has_flink:
        import flink_side
        flink = flink_side.open_environment(files)
        flink_side.run(flink, queries["q0"]["sql"], False, files / "warm_up")
    else:
        print("Flink is not installed, so weir runs alone.")

    ratios = []
    wrong = 0
    print(f"{events:,} events{'weir, s':>12}{'Flink, s':>10}{'ratio':>8}  results")
    for name in sys.argv[3:] or queries.sections():
        query = queries[name]
        has_changes = query["emit"] == "changes"
        ours = run_weir(name, query["sql"], query["emit"], files)
        line = f"{name:<16}{ours:>12.2f}"
        if has_flink and query.get("flink", query["sql"]):
            output = files / "output"
            theirs = flink_side.run(flink, query.get("flink", query["sql"]), has_changes, output)
            differences = count_differences(output, has_changes)
            shutil.rmtree(output)
            wrong += differences
            ratios += [theirs / ours] * (name != BACKLOG)
            line += f"{theirs:>10.2f}{theirs / ours:>8.1f}  "
            line += f"{differences} rows differ" if differences else "same"
        print(line, flush=True)
    if ratios:
        print(f"geometric mean of {len(ratios)} queries: {statistics.geometric_mean(ratios):.1f}")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
