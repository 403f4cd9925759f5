"""The paper's accelerated statements on a standby, beside its primary.

usage: standby.py PRIMARY_PORT [STANDBY_PORT]

Without a standby it only loads the primary.
"""

import os
import statistics
import subprocess
import sys

from libpq import Connection
from rounds import PAPER, SCALE, Side, read_workloads, run_script, take_turns, verdict, warm

MIN_RATIO = 0.9
COMMITS_A_SECOND = 500


def load(port: int) -> None:
    primary = Connection(port)
    run_script(port, "postgres", PAPER / "load.sql")
    primary.query("CREATE EXTENSION weir")
    primary.query("CREATE TABLE counter (n, v) USING weir AS SELECT generate_series(1, 100), 0")
    for workload in read_workloads(primary):
        primary.query(f"SELECT weir.accelerate('{workload.name}', $sql${workload.statement}$sql$)")


def start_writer(port: int) -> subprocess.Popen[str]:
    """It changes an attached table that the statements do not read, and ends with the server."""
    writer = subprocess.Popen(
        ["pgbench", "--no-vacuum", f"--port={port}", f"--rate={COMMITS_A_SECOND}", "--time=3600",
         "--protocol=prepared", "--file=-", os.environ["PGDATABASE"]],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    assert writer.stdin is not None
    writer.stdin.write("\\set n random(1, 100)\nUPDATE counter SET v = v + 1 WHERE n = :n;\n")
    writer.stdin.close()
    return writer


def compare(label: str, primary: Side, standby: Side) -> None:
    primary.rounds, standby.rounds = [], []
    warm(primary, standby)
    take_turns(primary, standby)
    ratio = statistics.median(ours.per_second / theirs.per_second
                              for ours, theirs in zip(standby.rounds, primary.rounds))
    print(f"{primary.name.decode():11}{label:>10}{primary.per_second():10.0f}"
          f"{standby.per_second():10.0f}{ratio:8.2f}"
          f"  at least {MIN_RATIO}: {verdict(ratio >= MIN_RATIO)}", flush=True)


def main() -> None:
    ports = [int(port) for port in sys.argv[1:]]
    if len(ports) == 1:
        return load(ports[0])
    stock, pairs = Connection(ports[0]), []
    stock.query("SET weir.enabled = off")
    clients = [Connection(port) for port in ports]
    for client in clients:
        client.query("SELECT weir.sync(); SET weir.require = on; SET weir.enable_scan = off")
    for workload in read_workloads(stock):
        oracle, *sides = (Side(client, workload.name, workload.statement, workload.calls, [])
                          for client in (stock, *clients))
        expected = oracle.answers(workload.is_ordered)
        if any(side.answers(workload.is_ordered) != expected for side in sides):
            raise SystemExit(f"{workload.name} differs from stock's answers")
        pairs.append(sides)

    print(f"\nA standby, at scale {SCALE}: statements a second for one client\n")
    print(f"{'':11}{'commits/s':>10}{'primary':>10}{'standby':>10}{'ratio':>8}")
    for sides in pairs:
        compare("0", *sides)
    writer = start_writer(ports[0])
    try:
        for sides in pairs:
            compare(str(COMMITS_A_SECOND), *sides)
        if writer.poll() is not None:
            raise SystemExit("the writer stopped")
    finally:
        writer.terminate()


if __name__ == "__main__":
    main()
