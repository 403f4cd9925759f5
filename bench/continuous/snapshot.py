"""What an old snapshot costs ticks, steps and weir.read.

Usage: snapshot.py MINUTES [PART...]

A client commits 50 rows a second, one at a time, and reads each with weir.read.  Two queries follow
the stream.  Processor time is measured with no snapshot open, and again when one has been open for
MINUTES.  The parts differ in what holds it.
"""

import subprocess
import sys
import tempfile
from typing import NamedTuple

from client import SYNC, check_queries, chosen_parts, psql, worker_seconds

RATE = 50

HOLDERS = {
    "reader": "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM s;",
    "writer": "BEGIN; INSERT INTO s VALUES (0, now());",
}

SETUP = """
DROP TABLE IF EXISTS s, by_key, by_minute CASCADE;
CREATE TABLE s (k int, ts timestamptz) USING weir_stream
  WITH (weir.event_time = 'ts', weir.lateness = '1 s', weir.retention = '1 day');
CREATE TABLE by_key WITH (weir.continuous) AS SELECT k, count(*) FROM s GROUP BY 1;
CREATE TABLE by_minute WITH (weir.continuous) AS
  SELECT k, weir.tumble(ts, '1 min'), count(*) FROM s GROUP BY 1, 2;
SELECT weir.create_consumer('s', 'c');
"""

CLIENT = """
INSERT INTO s VALUES (1, now());
SELECT count(*) FROM weir.read(NULL::s, 'c');
"""


class Costs(NamedTuple):
    """Microseconds.  The last two are for each row, and the client's are elapsed time."""

    tick: float
    steps: float
    client: float


def ticks() -> int:
    return int(psql("SELECT ticks FROM weir.streams WHERE stream = 's'::regclass;"))


def run_client(seconds: float) -> float:
    """Returns the mean time of its statements, in microseconds."""
    with tempfile.NamedTemporaryFile("w", suffix=".sql") as script:
        script.write(CLIENT)
        script.flush()
        report = subprocess.run(
            ["pgbench", "--no-vacuum", "--report-per-command", f"--rate={RATE}",
             f"--transactions={max(round(seconds * RATE), 1)}", f"--file={script.name}"],
            text=True, check=True, stdout=subprocess.PIPE).stdout
    return 1000 * sum(float(line.split()[0]) for line in report.splitlines()
                      if "INSERT" in line or "weir.read" in line)


def measure(seconds: float) -> Costs:
    first_tick, sealer, runner = ticks(), worker_seconds("sealer"), worker_seconds("runner")
    client = run_client(seconds)
    return Costs(1e6 * (worker_seconds("sealer") - sealer) / (ticks() - first_tick),
                 1e6 * (worker_seconds("runner") - runner) / (seconds * RATE), client)


def measure_beside(holder: str, minutes: float, seconds: float) -> Costs:
    with subprocess.Popen(["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=on"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as session:
        print(holder, file=session.stdin, flush=True)
        run_client(60 * minutes)
        if session.poll() is not None:
            raise SystemExit("the session that holds the snapshot has ended")
        return measure(seconds)


def main() -> None:
    minutes = float(sys.argv[1])
    seconds = min(30.0, 15 * minutes)
    parts = chosen_parts(HOLDERS, sys.argv[2:])

    print(f"Beside a snapshot that is {minutes:g} minutes old, at {RATE} commits a second\n")
    print("| Held by | Cost of | Without, us | With, us | Ratio |\n|---|---|---|---|---|")
    for part in parts:
        psql(SETUP + SYNC)
        run_client(seconds)
        without = measure(seconds)
        beside = measure_beside(HOLDERS[part], minutes, seconds)
        psql(SYNC)
        check_queries()
        for name, low, high in zip(("a tick", "the steps for a row", "INSERT and weir.read"),
                                   without, beside, strict=True):
            print(f"| a {part} | {name} | {low:.0f} | {high:.0f} | {high / low:.2f} |", flush=True)


if __name__ == "__main__":
    main()
