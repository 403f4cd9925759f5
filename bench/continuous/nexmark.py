"""Runs Nexmark in weir, from files to durable results, and sets it beside Flink's saved runs.

    nexmark.py FILES ROUNDS [QUERY...]

The PG* variables name a server that can read FILES.
"""

import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from configparser import SectionProxy
from dataclasses import dataclass
from pathlib import Path

from answers import Answer, saved_runs, weir_answer
from client import SYNC, check_queries, psql, timed
from schema import COLUMNS, FRESH_STREAMS, chosen_queries

BACKLOG = "backlog"


@dataclass
class Run:
    seconds: float
    copying: float  # of those
    answer: Answer


def end_streams(kinds: list[str]) -> str:
    return "".join(f"SELECT weir.advance('{kind}', 'infinity');" for kind in kinds) + SYNC


def run_from_files(create: str, kinds: list[str], files: Path) -> tuple[float, float]:
    """Reads each kind's two files side by side, as Flink does, and then ends the streams."""
    def copy(half: int) -> None:
        psql("BEGIN;" + "".join(f"COPY {kind} FROM '{files}/{kind}/{half}.csv' (FORMAT csv);"
                                for kind in kinds) + "COMMIT;")

    psql(create + "CHECKPOINT;")
    start = time.monotonic()
    with ThreadPoolExecutor() as sessions:
        list(sessions.map(copy, (0, 1)))
    copying = time.monotonic() - start
    return copying + timed(end_streams(kinds)), copying


def run_from_backlog(create: str, files: Path) -> tuple[float, float]:
    """The bids are in their stream as they would have come."""
    psql("CREATE TEMP TABLE staged (LIKE bid);"
         + "".join(f"COPY staged FROM '{files}/bid/{half}.csv' (FORMAT csv);" for half in (0, 1))
         + "INSERT INTO bid SELECT * FROM staged ORDER BY ts;" + end_streams(["bid"])
         + "CHECKPOINT;")
    return timed(create), 0


def run(query: SectionProxy, files: Path) -> Run:
    sql = query["sql"]
    kinds = [kind for kind in COLUMNS if re.search(rf"(FROM|JOIN|a,) {kind}\b", sql)]
    options = ["weir.continuous", *query["options"].split()]
    if query["emit"] == "final":
        options.append("weir.emit = 'final'")
    create = f"CREATE TABLE result USING weir_stream WITH ({', '.join(options)}) AS {sql};{SYNC}"

    psql(FRESH_STREAMS)
    seconds, copying = (run_from_backlog(create, files) if query.name == BACKLOG
                        else run_from_files(create, kinds, files))
    check_queries()
    return Run(seconds, copying, weir_answer(query))


def main() -> None:
    files, rounds, queries = Path(sys.argv[1]), int(sys.argv[2]), chosen_queries(sys.argv[3:])
    ratios: dict[str, float] = {}
    is_wrong = False

    # The first run makes the server's WAL files.
    run(chosen_queries(["q0"])[0], files)
    print(f"{f'median of {rounds}':<16}{'weir, s':>10}{'in COPY':>10}{'Flink, s':>10}{'ratio':>8}"
          "  results")
    for query in queries:
        ours = [run(query, files) for _ in range(rounds)]
        seconds = statistics.median(one.seconds for one in ours)
        copying = statistics.median(one.copying for one in ours)
        line = f"{query.name:<16}{seconds:>10.2f}{copying:>10.2f}"
        if theirs := saved_runs(files, query):
            ratio = statistics.median(theirs.seconds) / seconds
            wrong = [one.answer for one in ours if one.answer != theirs.answer]
            is_wrong |= bool(wrong)
            if query.name != BACKLOG:
                ratios[query.name] = ratio
            line += f"{ratio * seconds:>10.2f}{ratio:>8.1f}  "
            line += (f"DIFFERENT: {wrong[0].rows:,} rows and {theirs.answer.rows:,}" if wrong
                     else f"the same {theirs.answer.rows:,} rows")
            line += f" (Flink: {theirs.state}, median of {len(theirs.seconds)})"
        print(line, flush=True)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        print(f"geometric mean of {len(ratios)} queries: "
              f"{statistics.geometric_mean(ratios.values()):.1f}; "
              f"the least is {worst}, at {ratios[worst]:.1f}")
    sys.exit(1 if is_wrong else 0)


if __name__ == "__main__":
    main()
