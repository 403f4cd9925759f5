"""Talks to the server that the PG* variables name."""

import subprocess
import time
from pathlib import Path


def psql(script: str, *options: str) -> str:
    command = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
               "--set=ON_ERROR_STOP=on", *options]
    preamble = "SET timezone = 'UTC'; SET client_min_messages = warning;\n"
    return subprocess.run(command, input=preamble + script, text=True, check=True,
                          stdout=subprocess.PIPE).stdout.strip()


def timed(script: str) -> float:
    start = time.monotonic()
    psql(script)
    return time.monotonic() - start


def worker_seconds(roles: str) -> float:
    """The processor time so far of the workers whose roles match a regular expression"""
    pids = psql(f"SELECT pid FROM weir.workers WHERE role ~ '{roles}';").split()
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def check_queries() -> None:
    trouble = psql("SELECT error FROM weir.queries UNION ALL SELECT reason FROM weir.rejects;")
    if trouble:
        raise SystemExit(f"a continuous query went wrong: {trouble[:200]}")
