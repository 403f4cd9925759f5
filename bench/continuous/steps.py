"""The steps of continuous queries: their latency, their cost as state grows, and when idle.

    steps.py PLOT [PART...]

PLOT is where gnuplot draws throughput against latency, as SVG.
"""

import subprocess
import sys
import time

from client import check_queries, chosen_parts, psql, timed, worker_seconds

FRESH = """
    DROP SCHEMA IF EXISTS steps CASCADE; CREATE SCHEMA steps; SET search_path = steps;
    CREATE TABLE s (n bigint, k bigint, v int, ts timestamptz) USING weir_stream
      WITH (weir.event_time = 'ts', weir.lateness = '30 days');"""

# A rate of 0 is flat out.  Commit timestamps tell when each batch was sent, and when it showed.
LOAD = """
    CREATE TABLE sent (n bigint);
    CREATE TABLE batches WITH (weir.continuous, weir.latency = '{latency} ms') AS
      SELECT n, k, count(*), sum(v) FROM s GROUP BY n, k;
    CREATE PROCEDURE send(rate float8) LANGUAGE plpgsql AS $$
    DECLARE
      began timestamptz := clock_timestamp();
      n bigint := 0;
    BEGIN
      WHILE clock_timestamp() < began + '{seconds} s' LOOP
        INSERT INTO s SELECT n, i % 4, i, now() FROM generate_series(1, {batch}) i;
        INSERT INTO sent VALUES (n);
        COMMIT;
        n := n + 1;
        PERFORM pg_sleep_until(began + n * {batch} / nullif(rate, 0) * interval '1 s');
      END LOOP;
    END $$;
    SELECT weir.sync();"""
LOAD_SECONDS = 3
LOAD_BATCH = 2000

LATENCIES = """
    SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY ms), percentile_disc(0.99) WITHIN GROUP
           (ORDER BY ms)
      FROM (SELECT 1000 * extract(epoch FROM pg_xact_commit_timestamp(b.xmin) -
                                             pg_xact_commit_timestamp(t.xmin)) AS ms
              FROM steps.sent t JOIN steps.batches b USING (n)) delays;"""

PLOT = """
set terminal svg size 560, 340 background "white"
set xlabel "million rows a second"
set ylabel "p99 from commit to result, ms"
set xrange [0:]
set yrange [1:1000]
set logscale y
set grid
set key top left reverse Left
plot for [ms in "10 100"] "-" with linespoints pointtype 7 title "weir.latency = ".ms." ms"
"""

OPERATORS = {
    "group": "SELECT k, count(*), sum(v) FROM s GROUP BY k",
    "distinct": "SELECT count(DISTINCT n) FROM s",
    "hop": "SELECT w, count(*) FROM s, weir.hop(ts, '10 s', '2 s') w GROUP BY w",
    "max of groups": "SELECT max(c) FROM (SELECT k, sum(v) AS c FROM s GROUP BY k) g",
    "sliding": "SELECT min(v), count(*) FROM s WHERE ts > weir.watermark('s')",
    "sliding mean": "SELECT avg(v::float8) AS f, avg(v / 7.0) FROM s "
                    "WHERE ts > weir.watermark('s')",
    "latest value": "SELECT DISTINCT ON (k) k, v FROM s ORDER BY k, ts DESC",
    "top of groups": "SELECT k, sum(v) FROM s GROUP BY k ORDER BY 2 DESC, k LIMIT 10",
    "frame": "SELECT n, sum(v) OVER (ORDER BY ts ROWS 10 PRECEDING) FROM s",
    "running sum": "SELECT n, sum(v) OVER (ORDER BY ts ROWS UNBOUNDED PRECEDING) FROM s",
    "ranking": "SELECT n, rank() OVER (ORDER BY ts) FROM s",
    "session": "SELECT w, count(*) FROM (SELECT weir.session(ts, '2 s') OVER "
               "(PARTITION BY k ORDER BY ts) AS w FROM s) q GROUP BY w",
    "endless session": "SELECT w, count(*) FROM (SELECT weir.session(ts, '2 s') OVER "
                       "(ORDER BY ts) AS w FROM s) q GROUP BY w",
    "median": "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM s",
    "mode": "SELECT mode() WITHIN GROUP (ORDER BY v) FROM s",
    "join": "SELECT a.n FROM s a JOIN s b ON a.n = b.n + 1",
    "band join": "SELECT a.n FROM s a JOIN s b ON b.ts > a.ts AND b.ts < a.ts + '2 s'",
    "as-of join": "SELECT a.n, b.v FROM s a, LATERAL (SELECT v FROM s WHERE s.ts < a.ts "
                  "ORDER BY ts DESC LIMIT 1) b",
    "except": "SELECT n FROM s EXCEPT SELECT n + 1 FROM s WHERE v = 0",
    "except all": "SELECT v FROM s EXCEPT ALL SELECT v FROM s WHERE n % 2 = 0",
}
ADD_ROWS = """
    INSERT INTO steps.s SELECT n, n / 10, n % 97, timestamptz '2026-01-01' + n * interval '1 s'
      FROM generate_series({}, {} - 1) n; SELECT weir.sync();"""
TICKS = 20
TICK_ROWS = 100

IDLE_QUERIES = 100
IDLE_SECONDS = 5


def send_at(latency: int, rate: float) -> tuple[float, float]:
    """Prints the delays at that rate.  Returns the rate that was reached, and the p99."""
    psql(FRESH + LOAD.format(latency=latency, seconds=LOAD_SECONDS, batch=LOAD_BATCH))
    seconds = timed(f"SET search_path = steps;\nCALL send({rate});\nSELECT weir.sync();")
    check_queries()
    reached = int(psql("SELECT count(*) FROM steps.s;")) / seconds
    median, p99 = map(float, psql(LATENCIES).split("|"))
    print(f"{latency:>13} ms{reached:>14,.0f}{median:>12.1f}{p99:>10.1f}", flush=True)
    return reached, p99


def measure_latency(plot: str) -> None:
    script = PLOT
    print(f"\n{'weir.latency':>16}{'rows/s':>14}{'median, ms':>12}{'p99, ms':>10}")
    for latency in (10, 100):
        top = send_at(latency, 0)
        lower = {share: send_at(latency, top[0] * share) for share in (0.75, 0.5, 0.25, 0.1)}
        points = [top, *lower.values()]
        print(f"p99 at half the top rate is {lower[0.5][1] / latency:.2f} times weir.latency; "
              "the target is 2")
        script += "".join(f"{rate / 1e6} {p99}\n" for rate, p99 in points) + "e\n"
    with open(plot, "w") as drawing:
        subprocess.run("gnuplot", input=script, text=True, check=True, stdout=drawing)
    print(f"drawn in {plot}")


def tick_cost(sql: str, rows: int) -> float:
    psql(FRESH + f"CREATE TABLE r WITH (weir.continuous) AS {sql};" + ADD_ROWS.format(0, rows))
    before = worker_seconds("runner|assistant")
    psql("".join(ADD_ROWS.format(first, first + TICK_ROWS)
                 for first in range(rows, rows + TICKS * TICK_ROWS, TICK_ROWS)))
    check_queries()
    return (worker_seconds("runner|assistant") - before) / TICKS * 1e3


def measure_growth() -> None:
    print(f"\nworkers' ms for a tick of {TICK_ROWS} rows, after 10,000 and 100,000 rows")
    for name, sql in OPERATORS.items():
        small, large = tick_cost(sql, 10_000), tick_cost(sql, 100_000)
        print(f"{name:<16}{small:>8.2f}{large:>8.2f}{large / small:>7.1f}x", flush=True)


def measure_idle() -> None:
    psql(FRESH + "".join(f"CREATE TABLE r{n} WITH (weir.continuous) AS {OPERATORS['hop']};"
                         for n in range(IDLE_QUERIES)) + ADD_ROWS.format(0, 1000))
    time.sleep(IDLE_SECONDS)
    before = worker_seconds(".")
    time.sleep(IDLE_SECONDS)
    share = (worker_seconds(".") - before) / IDLE_SECONDS
    print(f"\n{IDLE_QUERIES} idle queries take {share:.2%} of a core")


if __name__ == "__main__":
    parts = {"latency": lambda: measure_latency(sys.argv[1]), "growth": measure_growth,
             "idle": measure_idle}
    for part in chosen_parts(parts, sys.argv[2:]):
        parts[part]()
