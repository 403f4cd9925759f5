"""On one core: growth with the data, a filter beside the memory's bandwidth, and a stream's
queries beside its ingest.

Usage: scaling.py DIRECTORY ROUNDS
"""

import re
import sys
import threading
import time
from pathlib import Path
from statistics import median

from queries import read_queries
from session import Session, postgres, verdict

SMALL_ROWS = 2_500_000
GROWTH = 10
COPIED_ROWS = 250_000
FIRST_COPIES = 40
INGEST_SECONDS = 3
MIN_KEPT_SPEED = 0.7
STREAM_QUERY = "SELECT auction % 100, count(*), sum(price) FROM arrivals GROUP BY 1"


def measure_growth(session: Session, rounds: int) -> None:
    for name in ("filter", "group", "join"):
        small, large = (re.sub(r"\bbid\b", table, read_queries()[name])
                        for table in ("few_bids", "many_bids"))
        ratios = [session.run(large).seconds / session.run(small).seconds
                  for _ in range(2 * rounds + 1)]
        print(f"{name}: {median(ratios):.1f} times the time for {GROWTH} times the rows: "
              f"{verdict(median(ratios) <= GROWTH)}")


def search_speed(haystack: bytes) -> float:
    """The C library's search for a byte reads as fast as one core can."""
    start = time.perf_counter()
    haystack.find(b"\0")
    return len(haystack) / (time.perf_counter() - start)


def measure_bandwidth(session: Session, rounds: int) -> None:
    spread = int(session.run("SELECT max(bidder) - min(bidder) FROM many_bids").rows[0])
    packed_bytes = SMALL_ROWS * GROWTH * spread.bit_length() / 8
    low = spread // 2
    sql = f"SELECT count(*) FROM many_bids WHERE bidder BETWEEN {low} AND {low + 99}"
    haystack = b"\1" * 2**29
    speeds = [(packed_bytes / session.run(sql).seconds, search_speed(haystack))
              for _ in range(2 * rounds + 1)]
    ours, memory = (median(side) for side in zip(*speeds))
    print(f"a filter reads {ours / 1e9:.1f} GB/s of packed values, {ours / memory:.0%} of the "
          f"{memory / 1e9:.1f} GB/s that one core reads from memory")


class Writer(threading.Thread):
    def __init__(self, file: Path) -> None:
        super().__init__(daemon=True)
        self.session = postgres()
        self.command = f"COPY arrivals FROM '{file}' (FORMAT binary)"
        self.committed = 0

    def copy(self) -> None:
        self.session.run(self.command)
        self.committed += COPIED_ROWS

    def run(self) -> None:
        end = time.monotonic() + INGEST_SECONDS
        while time.monotonic() < end:
            self.copy()


def query_speed(session: Session, writer: Writer) -> float:
    committed = writer.committed
    answer = session.run(STREAM_QUERY)
    seen = sum(int(row.split("|")[1]) for row in answer.rows)
    if seen < committed or seen % COPIED_ROWS != 0 or seen > writer.committed + COPIED_ROWS:
        raise SystemExit(f"a query saw {seen} rows after {committed} were committed")
    return seen / answer.seconds


def measure_ingest(session: Session, file: Path, rounds: int) -> None:
    session.run(f"COPY (TABLE bid LIMIT {COPIED_ROWS}) TO '{file}' (FORMAT binary)")
    session.run("DROP TABLE IF EXISTS arrivals; CREATE TABLE arrivals (LIKE bid) USING weir_stream")
    writer = Writer(file)
    for _ in range(FIRST_COPIES):
        writer.copy()
    session.run("SELECT weir.sync(); ANALYZE arrivals")
    alone = [query_speed(session, writer) for _ in range(rounds)]
    beside = []
    writer.start()
    while writer.is_alive():
        beside.append(query_speed(session, writer))
    session.run("SELECT weir.sync()")
    alone += [query_speed(session, writer) for _ in range(rounds)]
    session.run("DROP TABLE arrivals")
    writer.session.close()

    kept = median(beside) / median(alone)
    ingested = (writer.committed - FIRST_COPIES * COPIED_ROWS) / INGEST_SECONDS
    print(f"beside an ingest of {ingested / 1e6:.1f} million rows/s, a query of the stream saw "
          f"every committed row and kept {kept:.0%} of its {median(alone) / 1e6:.0f} million "
          f"rows/s; at least {MIN_KEPT_SPEED:.0%}: {verdict(kept >= MIN_KEPT_SPEED)}")


def main(directory: Path, rounds: int) -> None:
    session = postgres("max_parallel_workers_per_gather = 0")
    measure_ingest(session, directory / "bids.binary", rounds)
    copies = " UNION ALL ".join(["TABLE few_bids"] * GROWTH)
    session.run(f"""
        DROP TABLE IF EXISTS few_bids, many_bids;
        CREATE UNLOGGED TABLE few_bids USING weir AS TABLE bid LIMIT {SMALL_ROWS};
        CREATE UNLOGGED TABLE many_bids USING weir AS {copies};
        ANALYZE few_bids, many_bids; SELECT weir.sync(); SET weir.require = on""")
    measure_growth(session, rounds)
    measure_bandwidth(session, rounds)
    session.run("DROP TABLE few_bids, many_bids")
    session.close()


main(Path(sys.argv[1]), int(sys.argv[2]))
