"""What many continuous queries cost, and many databases, on a server with default settings.

    many.py queries [COUNT]
    many.py databases [COUNT]
"""

import subprocess
import sys
import time
from pathlib import Path

from client import check_queries, psql, timed, worker_seconds

QUERY = """
    CREATE TABLE r{0} WITH (weir.continuous) AS
      SELECT k, weir.tumble(ts, '1 min') AS w, count(*), sum(v)
        FROM s WHERE v <> {0} GROUP BY 1, 2;"""
ONE_ROW = "INSERT INTO s VALUES (1, 0, now()); SELECT weir.sync();"
NEXT_XID = "SELECT pg_snapshot_xmax(pg_current_snapshot());"
MAX_XIDS = 10
QUARTERS = 4

DATABASE = """
    CREATE EXTENSION weir;
    CREATE TABLE s (k int) USING weir_stream;
    INSERT INTO s SELECT generate_series(1, 300000);
    CREATE TABLE r WITH (weir.continuous) AS SELECT k, count(*) FROM s GROUP BY 1;
    SELECT weir.sync();"""
SEND = """
    DO $$ BEGIN
      FOR n IN 1..{rows} LOOP
        INSERT INTO s VALUES (0); COMMIT; PERFORM pg_sleep(1.0 / {rate});
      END LOOP;
    END $$;"""
ROWS_PER_SECOND = 10
SETTLE_SECONDS = 5
SECONDS = 20
MAX_SHARE = 0.10


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def measure_queries(count: int) -> None:
    each = count // QUARTERS
    psql("CREATE TABLE s (k int, v int, ts timestamptz) USING weir_stream"
         "  WITH (weir.event_time = 'ts', weir.lateness = '1 s');")
    print(f"\nms to make a query\n{'existing':>10}{'client':>10}{'workers':>10}")
    for first in range(0, each * QUARTERS, each):
        before = worker_seconds(".")
        seconds = timed("".join(QUERY.format(n + 1) for n in range(first, first + each)))
        workers = worker_seconds(".") - before
        print(f"{first:>10}{seconds / each * 1e3:>10.1f}{workers / each * 1e3:>10.1f}", flush=True)

    psql(ONE_ROW)
    xid = int(psql(NEXT_XID))
    seconds = timed(ONE_ROW)
    xids = int(psql(NEXT_XID)) - xid
    check_queries()
    if psql("SELECT bool_and(rows_in = 2) FROM weir.queries;") != "t":
        raise SystemExit("a query has missed a row")
    print(f"one row into {each * QUARTERS} queries takes {seconds * 1e3:.0f} ms and {xids} "
          f"transaction ids; at most {MAX_XIDS}: {verdict(xids <= MAX_XIDS)}")
    seconds = timed("CREATE FUNCTION guarded() RETURNS int RETURN 1;")
    print(f"a guarded command in a new session takes {seconds * 1e3:.0f} ms")


def server_seconds(postmaster: str, leaving_out: set[str]) -> float:
    """The processor time of the postmaster and of its children, whether or not they have ended"""
    def ticks(pid: str, fields: slice) -> int:
        try:
            stat = Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return 0
        return sum(map(int, stat.split(") ")[1].split()[fields]))

    children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
    return (ticks(postmaster, slice(11, 15)) +
            sum(ticks(pid, slice(11, 13)) for pid in children if pid not in leaving_out)) / 100


def measure_databases(count: int) -> None:
    names = [f"d{n}" for n in range(count)]
    rows = (SETTLE_SECONDS + SECONDS + 1) * ROWS_PER_SECOND
    postmaster = psql("SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1);")
    for name in names:
        psql(f"CREATE DATABASE {name};")
        psql(DATABASE, name)

    send = SEND.format(rows=rows, rate=ROWS_PER_SECOND)
    writers = [subprocess.Popen(["psql", "--no-psqlrc", "--quiet", "--command", send, name])
               for name in names]
    time.sleep(SETTLE_SECONDS)
    sessions = set(psql("SELECT pid FROM pg_stat_activity "
                        "WHERE backend_type = 'client backend';").split())
    before = server_seconds(postmaster, sessions)
    time.sleep(SECONDS)
    share = (server_seconds(postmaster, sessions) - before) / SECONDS
    lag = max(int(psql("SELECT lag FROM weir.queries;", name)) for name in names) / ROWS_PER_SECOND

    for name, writer in zip(names, writers):
        writer.wait()
        if psql("SELECT weir.sync(); SELECT count FROM r WHERE k = 0;", name) != str(rows):
            raise SystemExit(f"the query of {name} has missed rows")
    print(f"\n{ROWS_PER_SECOND} rows a second in each of {count} databases take {share:.1%} of a "
          f"core, beside the writers; at most {MAX_SHARE:.0%}: {verdict(share <= MAX_SHARE)}")
    print(f"the result that is furthest behind lags by {lag:.1f} s")


if __name__ == "__main__":
    if sys.argv[1] == "queries":
        measure_queries(int(sys.argv[2]) if len(sys.argv) > 2 else 400)
    else:
        measure_databases(int(sys.argv[2]) if len(sys.argv) > 2 else 20)
