"""The state of continuous queries: its memory, its speed on disk, and ten times as much of it.

    state.py KEYS [PART...]
"""

import sys
import threading
import time
from collections.abc import Callable

from client import (SYNC, check_queries, chosen_parts, psql, timed, worker_pids,
                    workers_private_bytes)

WORKERS = "runner|assistant"
MEGABYTE = 1024 * 1024
UNLIMITED = 1024 * 1024 * MEGABYTE
COMMIT_ROWS = 10_000
SAMPLE_SECONDS = 0.02

COUNTS = "SELECT k, count(*) FROM s GROUP BY k"

# Each with the rows that its result has, from n rows with distinct keys a millisecond apart
GROWING: dict[str, tuple[str, Callable[[int], int]]] = {
    "group": (COUNTS, lambda n: n),
    "hop": ("SELECT k, w, count(*) FROM s, weir.hop(ts, '4 s', '2 s') w GROUP BY k, w",
            lambda n: 2 * n),
    "join": ("SELECT a.k FROM s a JOIN s b ON a.k = b.k + 1", lambda n: n - 1),
    "exists": ("SELECT k FROM s a WHERE EXISTS (SELECT FROM s b WHERE b.k > a.k)",
               lambda n: n - 1),
    "latest value": ("SELECT DISTINCT ON (k / 2) k FROM s ORDER BY k / 2, ts DESC",
                     lambda n: (n + 1) // 2),
}


def begin(sql: str, method: str, max_memory: int | None) -> int:
    """Makes the query in new workers, and returns their memory while it has no rows."""
    limit = f", weir.max_memory = '{max_memory // 1024} kB'" if max_memory else ""
    psql(f"""
        DROP TABLE IF EXISTS r, s;
        SET client_min_messages = error; -- a worker may have exited by itself
        SELECT pg_terminate_backend(pid, 60000) FROM weir.workers
         WHERE role ~ '{WORKERS}' AND pid > 0;
        CREATE TABLE s (k bigint, ts timestamptz) USING weir_stream WITH (weir.event_time = 'ts');
        CREATE TABLE r USING {method} WITH (weir.continuous{limit}) AS {sql};
        {SYNC} CHECKPOINT;""")
    return workers_private_bytes(worker_pids(WORKERS))


def send(key: str, rows: int, commit_rows: int = COMMIT_ROWS) -> float:
    """Returns the seconds until the result has them all.  The key is computed from n."""
    seconds = timed("SELECT setseed(0.5);" + "".join(
        f"INSERT INTO s SELECT {key}, timestamptz '2026-01-01' + n * interval '1 ms' "
        f"FROM (SELECT generate_series({first}, {min(first + commit_rows, rows) - 1}) AS n) g;\n"
        for first in range(0, rows, commit_rows)) + SYNC)
    check_queries()
    return seconds


def require(total: str, expected: int) -> None:
    found = int(psql(f"SELECT {total} FROM r;"))
    if found != expected:
        raise SystemExit(f"a result is wrong: {total} is {found}, not {expected}")


def require_counts(method: str, rows: int) -> None:
    require("sum(count)" if method == "heap" else "sum(count * weir_diff)", rows)


def reported_bytes() -> int:
    return int(psql("SELECT memory_bytes FROM weir.queries;"))


def measure_memory(keys: int) -> None:
    print(f"\nbytes for a group of (bigint, count)\n"
          f"{'result':<14}{'groups':>12}{'memory_bytes':>14}{'resident':>10}")
    for method in ("heap", "weir_stream"):
        for groups in (keys, 10 * keys):
            idle = begin(COUNTS, method, UNLIMITED)
            send("n", groups)
            resident = workers_private_bytes(worker_pids(WORKERS)) - idle
            print(f"{method:<14}{groups:>12,}{reported_bytes() / groups:>14.0f}"
                  f"{resident / groups:>10.0f}", flush=True)
            require_counts(method, groups)


def rate_within(method: str, groups: int, rows: int, max_memory: int) -> tuple[float, int]:
    """Returns the rate for uniform keys, and the memory that the groups took before them."""
    begin(COUNTS, method, max_memory)
    send("n", groups)
    size = reported_bytes()
    seconds = send(f"floor(random() * {groups})", rows)
    require_counts(method, groups + rows)
    return rows / seconds, size


def measure_cache(keys: int) -> None:
    groups, rows = 10 * keys, 2 * keys
    print(f"\nrows a second, for {rows:,} rows with uniform keys among {groups:,} groups\n"
          f"{'result':<14}{'state, MB':>10}{'in memory':>12}{'a tenth in memory':>19}{'ratio':>8}")
    for method in ("heap", "weir_stream"):
        fast, size = rate_within(method, groups, rows, UNLIMITED)
        slow, _ = rate_within(method, groups, rows, size // 10)
        print(f"{method:<14}{size / MEGABYTE:>10.0f}{fast:>12,.0f}{slow:>19,.0f}"
              f"{slow / fast:>8.2f}", flush=True)


def one_commit(sql: str, rows: int) -> tuple[float, float]:
    """Returns its seconds, and the most megabytes that the workers took meanwhile."""
    idle = begin(sql, "weir_stream", None)
    samples = [idle]
    is_done = threading.Event()

    def watch() -> None:
        while not is_done.is_set():
            pids, until = worker_pids(WORKERS), time.monotonic() + 1
            while time.monotonic() < until and not is_done.wait(SAMPLE_SECONDS):
                samples.append(workers_private_bytes(pids))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        seconds = send("n", rows, rows)
    finally:
        is_done.set()
        watcher.join()
    return seconds, (max(samples) - idle) / MEGABYTE


def measure_size(keys: int) -> None:
    print(f"\none commit of {keys:,} rows and one of {10 * keys:,}, with default options\n"
          f"{'':<14}{'seconds':>24}{'peak MB':>24}")
    for name, (sql, result_rows) in GROWING.items():
        figures = []
        for rows in (keys, 10 * keys):
            figures.append(one_commit(sql, rows))
            require("sum(weir_diff)", result_rows(rows))
        print(f"{name:<14}" + "".join(f"{small:>8.1f}{large:>8.1f}{large / max(small, 0.01):>7.1f}x"
                                      for small, large in zip(*figures)), flush=True)


PARTS = {"memory": measure_memory, "cache": measure_cache, "size": measure_size}

if __name__ == "__main__":
    for part in chosen_parts(PARTS, sys.argv[2:]):
        PARTS[part](int(sys.argv[1]))
