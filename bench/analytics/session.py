"""Open sessions of psql and of DuckDB's shell, timed alike."""

import subprocess
import time
from dataclasses import dataclass

END = "-- end --"


@dataclass
class Answer:
    rows: list[str]
    seconds: float


class Session:
    def __init__(self, command: list[str], echo: str) -> None:
        self.echo = echo
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)

    def run(self, sql: str) -> Answer:
        assert self.process.stdin and self.process.stdout
        rows: list[str] = []
        start = time.perf_counter()
        self.process.stdin.write(f"{sql};\n{self.echo} '{END}'\n")
        self.process.stdin.flush()
        for line in self.process.stdout:
            if line.startswith(END):
                return Answer(rows, time.perf_counter() - start)
            rows.append(line)
        raise SystemExit(f"{self.process.args!r} stopped at: {sql}")

    def close(self) -> None:
        self.process.communicate()


def postgres(*settings: str) -> Session:
    session = Session(["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
                       "--set=ON_ERROR_STOP=on"], "\\echo")
    for setting in ("client_min_messages = warning", "work_mem = '256MB'", *settings):
        session.run(f"SET {setting}")
    return session


def duckdb(program: str, *arguments: str) -> Session:
    session = Session([program, "-batch", "-bail", "-list", "-noheader", *arguments], ".print")
    session.run("SET threads = 2")
    return session


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
