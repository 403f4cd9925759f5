"""Times each query on weir, on heap and on DuckDB, each with two cores, and compares the answers.

Usage: queries.py DUCKDB DIRECTORY ROUNDS [QUERY...]
"""

import configparser
import math
import sys
from pathlib import Path
from statistics import geometric_mean, median

from session import Answer, Session, duckdb, postgres, verdict

MIN_OVER_HEAP = 10
MAX_OF_DUCKDB = 1.5
HEAP_ROUNDS = 2
TWO_CORES = "max_parallel_workers_per_gather = 1"


def read_queries() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(Path(__file__).parent / "queries.ini")
    return dict(parser["queries"])


def same_value(ours: str, theirs: str) -> bool:
    """DuckDB's averages are floats."""
    if ours == theirs.replace("NULL", ""):
        return True
    return "." in ours and math.isclose(float(ours), float(theirs), rel_tol=1e-12)


def agrees(ours: Answer, theirs: Answer) -> bool:
    values = [[value for row in sorted(answer.rows) for value in row.strip().split("|")]
              for answer in (ours, theirs)]
    return len(values[0]) == len(values[1]) and all(map(same_value, *values))


def open_peers(program: str, file: Path) -> list[Session]:
    """Its compressed file is faster for some queries, and plain memory for others."""
    if not program:
        return []
    in_memory = duckdb(program)
    in_memory.run(f"ATTACH '{file}' AS f (READ_ONLY); COPY FROM DATABASE f TO memory; DETACH f")
    return [duckdb(program, "-readonly", str(file)), in_memory]


def measure(sql: str, weir: Session, heaps: list[Session], peers: list[Session],
            rounds: int) -> tuple[float, float, float]:
    """Milliseconds of weir, and of heap and DuckDB at their best"""
    plan = "".join(weir.run(f"EXPLAIN {sql}").rows)
    if "WeirAggregate" not in plan and "WeirJoin" not in plan:
        raise SystemExit(f"the vector path did not run:\n{plan}")
    answer = weir.run(sql)
    stock = [heap.run(sql) for _ in range(HEAP_ROUNDS) for heap in heaps]
    if sorted(answer.rows) != sorted(stock[0].rows) or not all(
            agrees(answer, peer.run(sql)) for peer in peers):
        raise SystemExit(f"the answers differ: {sql}")

    times = [[side.run(sql).seconds for side in (weir, *peers)] for _ in range(rounds)]
    ours, *theirs = (1000 * median(side) for side in zip(*times))
    return ours, 1000 * min(run.seconds for run in stock), min(theirs, default=math.nan)


def main(program: str, directory: Path, rounds: int, chosen: list[str]) -> None:
    weir = postgres(TWO_CORES, "weir.require = on")
    heaps = [postgres(TWO_CORES, "weir.enabled = off", f"jit = {jit}") for jit in ("off", "on")]
    peers = open_peers(program, directory / "tables.duckdb")
    over_heap, of_duckdb = [], []

    weir.run("SELECT weir.sync()")
    print(f"\n{'analytics, ms':14}{'weir':>8}{'heap':>8}{'DuckDB':>8}"
          f"{'heap/weir':>11}{'weir/DuckDB':>13}")
    for name, sql in read_queries().items():
        if chosen and name not in chosen:
            continue
        ours, stock, theirs = measure(sql, weir, heaps, peers, rounds)
        over_heap.append(stock / ours)
        of_duckdb.append(ours / theirs)
        print(f"{name:14}{ours:8.1f}{stock:8.0f}{theirs:8.1f}{over_heap[-1]:11.1f}"
              f"{of_duckdb[-1]:13.2f}", flush=True)

    mean = geometric_mean(over_heap)
    print(f"geometric mean: {mean:.1f} times heap's speed; at least {MIN_OVER_HEAP}: "
          f"{verdict(mean >= MIN_OVER_HEAP)}")
    if peers:
        mean = geometric_mean(of_duckdb)
        print(f"geometric mean: {mean:.2f} of DuckDB's time; at most {MAX_OF_DUCKDB}: "
              f"{verdict(mean <= MAX_OF_DUCKDB)}; aim under 1: {verdict(mean < 1)}")
    for session in (weir, *heaps, *peers):
        session.close()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
