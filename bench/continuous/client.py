"""Talks to the server that the PG* variables name."""

import re
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

SYNC = "SELECT weir.sync('6 h');"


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


def worker_pids(roles: str) -> list[str]:
    """Of the workers whose roles match a regular expression"""
    return psql(f"SELECT pid FROM weir.workers WHERE role ~ '{roles}' AND pid > 0;").split()


def worker_seconds(roles: str) -> float:
    """Their processor time so far"""
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
               for pid in worker_pids(roles)) / 1e9


def workers_private_bytes(pids: list[str]) -> int:
    """Their resident memory, without the shared buffers.  One that has exited has none."""
    total = 0
    for pid in pids:
        try:
            resident = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        except OSError:
            continue
        total += int(resident[1]) * 1024 if resident else 0
    return total


def chosen_parts(parts: Collection[str], names: list[str]) -> list[str]:
    for name in names:
        if name not in parts:
            raise SystemExit(f'"{name}" is not one of the parts: {", ".join(parts)}')
    return names or list(parts)


def check_queries() -> None:
    trouble = psql("SELECT error FROM weir.queries UNION ALL "
                   "(SELECT reason FROM weir.rejects LIMIT 1);")
    if trouble:
        raise SystemExit(f"a continuous query went wrong: {trouble[:200]}")
