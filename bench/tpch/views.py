"""Measures TPC-H's questions as continuous queries, beside REFRESH MATERIALIZED VIEW.

    views.py SCALE ROUNDS [QUERY...]

The tables are those of tables.sql.  Each question is measured by itself.  Times are psql's, from
the start of a command until weir.sync() returns, so they include waiting for the workers.
"""

import configparser
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "continuous"))

from client import SYNC, check_queries, chosen_parts, psql  # noqa: E402

# A table that has been followed is attached, and REFRESH would then use weir's own scans.
STOCK = "SET weir.enabled = off;\n"

CHANGED_ROWS = 100
MOST_FILL_RATIO = 2
LEAST_CHANGE_RATIO = 100


@dataclass
class Figures:
    """In milliseconds"""
    refresh: float
    fill: float
    change: float
    agrees: bool


def milliseconds(script: str) -> list[float]:
    """For each statement after a \\timing"""
    return [float(time) for time in re.findall(r"^Time: ([\d.]+) ms", psql(script), re.MULTILINE)]


def changes(sql: str, edition: int) -> str:
    """One transaction, which changes the query's tables in proportion to their sizes"""
    tables = psql("SELECT name, numbers FROM tpch.tables;").splitlines()
    sizes = {name: int(numbers) for name, numbers in (line.split("|") for line in tables)
             if re.search(rf"(FROM|JOIN|FROM \w+,)\s+{name}\b", sql)}
    counts = {name: CHANGED_ROWS * size // sum(sizes.values()) for name, size in sizes.items()}
    counts[max(sizes, key=lambda name: sizes[name])] += CHANGED_ROWS - sum(counts.values())
    return "".join(f"CALL tpch.change('{name}', {count}, {edition});\n"
                   for name, count in counts.items() if count > 0)


def measure(sql: str, rounds: int) -> Figures:
    psql(f"{STOCK}DROP TABLE IF EXISTS kept; DROP MATERIALIZED VIEW IF EXISTS refreshed;"
         f"CREATE MATERIALIZED VIEW refreshed AS {sql};")
    refresh = milliseconds(f"{STOCK}\\timing\n" + "REFRESH MATERIALIZED VIEW refreshed;\n" * rounds)
    fill = milliseconds(f"\\timing\nCREATE TABLE kept WITH (weir.continuous) AS {sql};\n{SYNC}")
    change = []
    for _ in range(rounds):
        edition = int(psql("SELECT nextval('tpch.edition');"))
        change.append(sum(milliseconds(
            f"{SYNC}\nBEGIN;\n{changes(sql, edition)}\\timing\nCOMMIT;\n{SYNC}")))
    check_queries()
    agrees = psql(f"{STOCK}REFRESH MATERIALIZED VIEW refreshed;"
                  "SELECT NOT EXISTS ((TABLE kept EXCEPT ALL TABLE refreshed)"
                  " UNION ALL (TABLE refreshed EXCEPT ALL TABLE kept));") == "t"
    psql("DROP TABLE kept; DROP MATERIALIZED VIEW refreshed;")
    return Figures(statistics.median(refresh), sum(fill), statistics.median(change), agrees)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def main() -> None:
    scale, rounds, *names = sys.argv[1:]
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(HERE / "queries.ini")
    queries = parser["queries"]
    psql("CREATE SEQUENCE IF NOT EXISTS tpch.edition;")
    print(f"\n== TPC-H at scale {scale}: the first fill, and {CHANGED_ROWS} changed rows, in ms")
    print(f"{'query':6}{'REFRESH':>10}{'fill':>10}{'change':>9}{'fill/REFRESH':>14}"
          f"{'REFRESH/change':>16}  answer")
    measured = []
    for name in chosen_parts(queries, names):
        each = measure(queries[name].replace("{scale}", scale), int(rounds))
        measured.append(each)
        print(f"{name:6}{each.refresh:10.1f}{each.fill:10.1f}{each.change:9.2f}"
              f"{each.fill / each.refresh:14.2f}{each.refresh / each.change:16.1f}"
              f"  {'equal' if each.agrees else 'WRONG'}", flush=True)
    fills = [each.fill / each.refresh for each in measured]
    gain = statistics.geometric_mean(each.refresh / each.change for each in measured)
    print(f"first fill over REFRESH: geometric mean {statistics.geometric_mean(fills):.2f}, "
          f"most {max(fills):.2f}   <= {MOST_FILL_RATIO} {verdict(max(fills) <= MOST_FILL_RATIO)}")
    print(f"REFRESH over a change: geometric mean {gain:.1f}" +
          (f"   >= {LEAST_CHANGE_RATIO} {verdict(gain >= LEAST_CHANGE_RATIO)}"
           if float(scale) == 1 else ""))
    if not all(each.agrees for each in measured):
        raise SystemExit("a continuous query differs from its SELECT")


if __name__ == "__main__":
    main()
