"""Throughput while the monitor's page is open on a plan, against that with no page open.

    watching.py ROUNDS [WORKLOAD...]

A load keeps every processor busy.  The machine's speed drifts by more than the cost within a
second, so the two sides take short turns, and a round is a second of each.  Throughout the watched
second the operators count, and in it this makes the requests that the page makes in one.  A
browser, which is usually on another machine, is not run.
"""

import http.client
import json
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

MAX_COST_PERCENT = 2
WARMING_SECONDS = 2
TURNS = 10  # to a second
ALWAYS_POLLED = ["server.sql", "streams.sql", "statements.sql", "queries.sql"]

SPAM = """\\set n random(0, 19999)
SELECT count(*) FROM graph
 WHERE src IN (SELECT dst FROM graph WHERE src = :n)
   AND dst IN (SELECT dst FROM graph WHERE src = :n);
"""


@dataclass
class Workload:
    name: str  # of what is watched
    script: str  # for pgbench
    counter: str
    details: list[str]  # the page's queries about it


WORKLOADS = {
    "statement": Workload(
        "spam", "\\startpipeline\n" + SPAM * 20 + "\\endpipeline\n",
        "SELECT hits FROM weir.statements", ["plan.sql", "statement_sql.sql"]),
    "query": Workload(
        "public.hot",
        "INSERT INTO bid SELECT n % 100, n, now() FROM generate_series(1, 10000) n;\n"
        "SELECT weir.sync();\n",
        "SELECT rows_in FROM weir.queries", ["plan.sql", "query_sql.sql", "rejects.sql"]),
}


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout

    def line(self) -> str:
        return self.output.readline().strip() or sys.exit(f"{self.process.args!r} has failed")

    def ask(self, sql: str) -> str:
        print(f"{sql};", file=self.input, flush=True)
        return self.line()


@contextmanager
def running(*command: str) -> Iterator[Program]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe) as child:
        try:
            yield Program(child)
        finally:
            child.terminate()


class Page:
    def __init__(self, monitor: Program, psql: Program) -> None:
        self.address = urlsplit(monitor.line())
        self.http = http.client.HTTPConnection(self.address.netloc)
        backend = psql.ask("SELECT pid FROM pg_stat_activity WHERE application_name = 'weirctl'"
                           " ORDER BY backend_start DESC LIMIT 1")
        self.pids = [monitor.process.pid, int(backend)]

    def refresh(self, workload: Workload) -> None:
        for query in ALWAYS_POLLED + [f"{query}?v={workload.name}" for query in workload.details]:
            self.http.request("GET", self.address.path + query)
            if error := json.load(self.http.getresponse()).get("error"):
                sys.exit(f"{query}: {error['message']}")

    def processor_ms(self) -> float:
        files = (Path(f"/proc/{pid}/schedstat") for pid in self.pids)
        return sum(int(file.read_text().split()[0]) for file in files) / 1e6


def run_round(workload: Workload, psql: Program, page: Page, number: int) -> dict[bool, float]:
    """The rate of each side"""
    counts, seconds = {False: 0, True: 0}, {False: 0.0, True: 0.0}

    for turn in range(TURNS):
        for watched in random.sample((False, True), 2):
            psql.ask(f"SELECT count(*) FROM weir.monitor('{workload.name}', '{10 * watched} s')")
            first, start = int(psql.ask(workload.counter)), time.monotonic()
            if watched and turn == number % TURNS:
                page.refresh(workload)
            time.sleep(max(0, start + 1 / TURNS - time.monotonic()))
            counts[watched] += int(psql.ask(workload.counter)) - first
            seconds[watched] += time.monotonic() - start
    return {watched: counts[watched] / seconds[watched] for watched in counts}


def measure(title: str, rounds: int, psql: Program, page: Page) -> None:
    workload = WORKLOADS[title]
    clients = str(os.cpu_count())

    with running("pgbench", "--no-vacuum", "--protocol=prepared", "--file=-", f"--client={clients}",
                 f"--time={4 * rounds + 60}") as load:
        load.input.write(workload.script)
        load.input.close()
        time.sleep(WARMING_SECONDS)
        run_round(workload, psql, page, 0)
        processor_ms = page.processor_ms()
        rates = [run_round(workload, psql, page, number) for number in range(rounds)]
        processor_ms = page.processor_ms() - processor_ms
        if load.process.poll() is not None:
            sys.exit("the load has stopped")

    alone, seen = (statistics.mean(rate[watched] for rate in rates) for watched in (False, True))
    losses = [100 * (rate[False] - rate[True]) / alone for rate in rates]
    cost, margin = statistics.mean(losses), 2 * statistics.stdev(losses) / math.sqrt(len(losses))
    verdict = ("met" if cost + margin <= MAX_COST_PERCENT else
               "MISSED" if cost - margin > MAX_COST_PERCENT else "within the noise")
    print(f"{title:<14} {alone:>11,.0f} {seen:>11,.0f} {cost:>6.1f}% ± {margin:<4.1f}"
          f" {processor_ms / rounds:>10.1f}   <= {MAX_COST_PERCENT}% {verdict}", flush=True)


def main(rounds: str, *titles: str) -> None:
    if not rounds.isdigit() or int(rounds) < 2 or not set(titles) <= WORKLOADS.keys():
        sys.exit(f"watching takes 2 or more ROUNDS, and QUERIES among: {', '.join(WORKLOADS)}")
    print("\n== the cost of watching: calls or rows a second, and the monitor's processor time")
    print(f"{'workload':<14} {'unwatched':>11} {'watched':>11} {'cost':>14}"
          f" {'ms a second':>11}  target")
    with running("psql", "--no-psqlrc", "-At", "--set=ON_ERROR_STOP=on") as psql:
        for title in titles or WORKLOADS:
            with running("weirctl", "monitor") as monitor:
                measure(title, int(rounds), psql, Page(monitor, psql))


if __name__ == "__main__":
    main(*sys.argv[1:])
