"""The instructions that the monitor takes while no one watches.

    unwatched.py PREFIX

The server runs under callgrind, which writes PREFIX.PID as each process ends.  No server lacks the
monitor, so its own source lines are counted against all others.
"""

import re
import sys
import time
from pathlib import Path

from client import psql
from rig import EPOCH, STREAM, start_afresh, verdict

TARGET = 0.01
SOURCES = Path(__file__).parents[2] / "src"

SCHEMA = f"""
    CREATE TABLE item AS SELECT n AS k, n * 2 AS v FROM generate_series(1, 1000) n;
    SELECT weir.accelerate('by_key', 'SELECT v FROM item WHERE k = $1');
    CREATE TABLE bid (auction bigint, ts timestamptz) {STREAM};
    CREATE TABLE counts WITH (weir.continuous) AS SELECT auction, count(*) FROM bid GROUP BY 1;
    INSERT INTO bid SELECT n % 100, {EPOCH} FROM generate_series(1, 40000) n"""

# In one command, so that the protocol adds nothing
LOOKUPS = """SELECT pg_backend_pid(); SET weir.require = on;
    SET plan_cache_mode = force_generic_plan;
    DO $$ DECLARE found_v int; BEGIN
      FOR i IN 1 .. {} LOOP SELECT v INTO found_v FROM item WHERE k = i; END LOOP;
    END $$;"""


def is_monitor(file: str, line: int) -> bool:
    if file.endswith("/src/engine/operators/op.h"):
        lines = (SOURCES / "engine/operators/op.h").read_text().splitlines()
        return "is_metered" in lines[line - 1]
    return re.search(r"/src/(engine/monitor|shmem/watches)\.[ch]$", file) is not None


def instructions(pid: str) -> tuple[int, int]:
    """The monitor's and all, once the process has ended"""
    counts = Path(f"{sys.argv[1]}.{pid}")
    while not counts.exists() or "totals:" not in counts.read_text():
        time.sleep(0.1)
    own = total = 0
    file, previous = "", ""
    for record in counts.read_text().splitlines():
        if record[:3] in ("fl=", "fi=", "fe="):
            file = record[3:]
        elif record[:1].isdigit() and not previous.startswith("calls="):
            line, count = map(int, record.split())
            own += count * is_monitor(file, line)
            total += count
        previous = record
    return own, total


def report(title: str, own: int, total: int) -> None:
    if own == 0:
        raise SystemExit("callgrind found no source lines: build with -g")
    print(f"{title:<20}{own / total:>7.3%}   < {TARGET:.0%} {verdict(own / total < TARGET)}")


if __name__ == "__main__":
    print("\n== instructions spent on an unwatched monitor")
    start_afresh(SCHEMA)
    short, long = (instructions(psql(LOOKUPS.format(count))) for count in (2000, 6000))
    report("a lookup", long[0] - short[0], long[1] - short[1])
    runner = psql("SELECT pid FROM weir.workers "
                  "WHERE role = 'runner' AND pg_terminate_backend(pid);")
    report("a query's steps", *instructions(runner))
