"""The paper's workloads, and timed rounds of them with each server's processor time."""

import configparser
import itertools
import os
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from libpq import Arguments, Connection, arguments

PAPER = Path(__file__).parent.parent / "workloads" / "paper"
SCALE = (os.environ.get("SCALES") or "0.1").replace(",", " ").split()[0]
ROUNDS = int(os.environ.get("ROUNDS") or 9)
ROUND_SECONDS = int(os.environ.get("ROUND_MS") or 250) / 1000
DISTINCT_CALLS = 5000
COMPARED_CALLS = 200


@dataclass
class Workload:
    name: str
    statement: str
    is_ordered: bool
    calls: list[list[str]]


@dataclass
class Round:
    calls: int
    per_second: float
    cpu_us: list[float]  # of each server, for a statement


def run_script(port: int, database: str, script: Path) -> None:
    subprocess.run(["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=on",
                    f"--set=scale={SCALE}", f"--port={port}", f"--dbname={database}",
                    f"--file={script}"], check=True, stdout=subprocess.DEVNULL)


def read_workloads(source: Connection) -> list[Workload]:
    suite = configparser.ConfigParser(interpolation=None)
    suite.read_string("[DEFAULT]\n" + (PAPER / "suite.ini").read_text())
    workloads = []
    source.query("SELECT setseed(0)")
    for name in suite.sections():
        statement = suite[name]["statement"]
        width = len(set(re.findall(r"\$\d+", statement)))
        rows = source.query(f"{suite[name]['parameters']} LIMIT {DISTINCT_CALLS * width}")
        values = [value for row in rows for value in row]
        calls = [values[i * width:(i + 1) * width] for i in range(DISTINCT_CALLS)]
        workloads.append(Workload(name, statement, "ordered" in suite[name], calls))
    return workloads


class Side:
    """One client's prepared statement, and the servers that work for it"""

    def __init__(self, client: Connection, name: str, statement: str,
                 calls: Sequence[Sequence[str]], servers: Sequence[Connection]) -> None:
        self.client, self.name, self.servers = client, name.encode(), servers
        self.calls: list[Arguments] = [arguments(call) for call in calls]
        self.next_calls = itertools.cycle(self.calls)
        self.rounds: list[Round] = []
        client.prepare(self.name, statement)

    def answers(self, is_ordered: bool) -> list[list[tuple[str, ...]]]:
        answers = [self.client.answer(self.name, call) for call in self.calls[:COMPARED_CALLS]]
        return answers if is_ordered else [sorted(rows) for rows in answers]

    def run(self, seconds: float) -> Round:
        processes = [server.query("SELECT pid FROM pg_stat_activity") for server in self.servers]
        before = [cpu_ns(pids) for pids in processes]
        start = now = time.perf_counter()
        count = 0
        while now < start + seconds:
            self.client.call(self.name, next(self.next_calls))
            count += 1
            now = time.perf_counter()
        after = [cpu_ns(pids) for pids in processes]
        used = [sum(late[pid] - early[pid] for pid in late) for early, late in zip(before, after)]
        return Round(count, count / (now - start), [ns / 1000 / count for ns in used])

    def per_second(self) -> float:
        return statistics.median(one.per_second for one in self.rounds)

    def cpu_us(self, server: int) -> float:
        return statistics.median(one.cpu_us[server] for one in self.rounds)


def cpu_ns(pids: Sequence[tuple[str, ...]]) -> dict[str, int]:
    times = {}
    for (pid,) in pids:
        try:
            times[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
        except (FileNotFoundError, ProcessLookupError):
            continue
    return times


def take_turns(*sides: Side) -> None:
    for number in range(ROUNDS):
        for side in sides if number % 2 else reversed(sides):
            side.rounds.append(side.run(ROUND_SECONDS))


def warm(*sides: Side) -> None:
    for side in sides:
        side.run(2 * ROUND_SECONDS)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
