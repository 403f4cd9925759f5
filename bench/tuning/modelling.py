"""What keeping samples costs, beside a server that keeps none.

    modelling.py PORT

PORT is that of the other server.  The two take turns, and a figure is the median of their ratios.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

from client import psql
from rig import EPOCH, STREAM, requests_per_second, start_afresh, verdict

ROUNDS = 21
TARGET = 0.03

SCHEMA = f"""
    CREATE TABLE item AS SELECT n AS k, n * 2 AS v FROM generate_series(1, 100000) n;
    SELECT weir.accelerate('by_key', 'SELECT v FROM item WHERE k = $1');
    CREATE TABLE bid (auction bigint, bidder bigint, price bigint, ts timestamptz) {STREAM}"""

BIDS = f"""COPY (SELECT (random() * 1e5)::bigint, (random() * 1e6)::bigint,
                        exp(random() * 10)::bigint, {EPOCH} + n * interval '1 ms'
                   FROM generate_series(1, 250000) n)
             TO '{{}}' (FORMAT binary);"""


def lookups(port: str) -> float:
    return requests_per_second("\\set k random(1, 100000)", "SELECT v FROM item WHERE k = :k", 20,
                               "--transactions=2000", f"--port={port}")


def ingest(port: str, path: str) -> float:
    start = time.monotonic()
    psql(f"COPY bid FROM '{path}' (FORMAT binary);\n" * 12 + "SELECT weir.sync();",
         f"--port={port}")
    return 1 / (time.monotonic() - start)


def compare(title: str, ports: list[str], throughput: Callable[[str], float]) -> None:
    ratios = []
    for turn in range(ROUNDS):
        rates = {port: throughput(port) for port in (ports if turn % 2 else reversed(ports))}
        ratios.append(rates[ports[0]] / rates[ports[1]])
    low, median, high = (1 - ratio for ratio in reversed(statistics.quantiles(ratios)))
    print(f"{title:<20}{median:>6.1%} (quartiles {low:.1%} and {high:.1%})"
          f"   < {TARGET:.0%} {verdict(median < TARGET)}", flush=True)


if __name__ == "__main__":
    print("\n== throughput lost to modelling")
    both = [os.environ["PGPORT"], sys.argv[1]]
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for each in both:
            start_afresh(SCHEMA, f"--port={each}")
        psql(BIDS.format(f"{directory}/bids"))
        compare("pipelined lookups", both, lookups)
        compare("binary COPY", both, lambda port: ingest(port, f"{directory}/bids"))
    if psql("SELECT count(DISTINCT source) FROM weir.models;") != "2":
        raise SystemExit("the input was not modelled")
