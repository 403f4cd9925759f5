"""Three workloads whose best plan changes midway.

Each starts from the plan that is fastest on the real input of its first half.  The tuner is then
left to itself through both halves, and its plan is compared with all the candidates on the real
input of the second.
"""

import sys
import time

from client import psql
from rig import (EPOCH, STREAM, backlog_seconds, candidates, configure, migrate, plan_of,
                 requests_per_second, start_afresh, verdict)

ROUNDS = 4
STEADY_SECONDS = 4
QUIET_SECONDS = 4
MOST_SECONDS = 40


class Workload:
    """Its plan is named "tuned"."""

    title: str
    schema: str

    def feed(self, half: int) -> None:
        """Sends a moment's input."""
        raise NotImplementedError

    def throughput(self, half: int) -> float:
        raise NotImplementedError

    def check(self) -> None:
        raise NotImplementedError


class Query(Workload):
    rows_per_second: int  # of event time
    measured_seconds: int
    clock = 0

    def inserts(self, half: int, start: int, end: int) -> str:
        raise NotImplementedError

    def next_inserts(self, half: int, seconds: int) -> str:
        self.clock += seconds
        return self.inserts(half, self.clock - seconds, self.clock)

    def feed(self, half: int) -> None:
        psql(f"{self.next_inserts(half, 1)};\nSELECT weir.sync();\nSELECT pg_sleep(0.2);")

    def throughput(self, half: int) -> float:
        seconds = backlog_seconds("tuned", self.next_inserts(half, self.measured_seconds))
        return self.rows_per_second * self.measured_seconds / seconds

    def check(self) -> None:
        if psql("SELECT count(*) FROM weir.rejects;") != "0":
            raise SystemExit(f"{self.title}: rows were rejected")


def events(rate: int, start: int, end: int) -> str:
    return (f"{EPOCH} + n * interval '1 s' / {rate} "
            f"FROM generate_series({start * rate}, {end * rate - 1}) n")


class Filters(Query):
    title = "filters swap"
    rows_per_second = 20_000
    measured_seconds = 15
    schema = f"""
        CREATE TABLE log (host text, message text, ts timestamptz) {STREAM};
        CREATE TABLE tuned WITH (weir.continuous) AS
          SELECT weir.tumble(ts, '1 s'), count(*) FROM log
           WHERE host ILIKE '%.west' AND message ILIKE '%timeout%' GROUP BY 1"""

    def inserts(self, half: int, start: int, end: int) -> str:
        west, timeout = (0.99, 0.01) if half == 1 else (0.01, 0.99)
        return f"""INSERT INTO log
            SELECT 'web' || n % 40 || '.rack' || n % 7 || repeat('.hall-b.campus.example', 3)
                     || CASE WHEN random() < {west} THEN '.west' ELSE '.east' END,
                   repeat('GET /orders/' || n % 50 || ' took too long; ', 12)
                     || CASE WHEN random() < {timeout} THEN 'timeout' ELSE 'retried' END,
                   {events(self.rows_per_second, start, end)}"""


class Joins(Query):
    title = "rates invert"
    busy, middle, rare = 8_000, 2_000, 10
    rows_per_second = busy + middle + rare
    measured_seconds = 15
    schema = "".join(f"CREATE TABLE {name} (k int, ts timestamptz) {STREAM};" for name in "abc")
    schema += """
        CREATE TABLE tuned WITH (weir.continuous) AS
          SELECT weir.tumble(b.ts, '1 s'), count(*) FROM a, b, c
           WHERE a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + interval '1 s'
             AND b.k = c.k AND c.ts BETWEEN b.ts AND b.ts + interval '1 s' GROUP BY 1"""

    def inserts(self, half: int, start: int, end: int) -> str:
        rates = [self.rare, self.middle, self.busy]
        return "BEGIN;" + "".join(
            f"INSERT INTO {name} SELECT random() * 400, {events(rate, start, end)};"
            for name, rate in zip("abc", rates if half == 1 else reversed(rates))) + "COMMIT"


class Keys(Workload):
    title = "heavy keys"
    statement = ("SELECT count(*), sum(price) FROM orders o JOIN customers c ON c.id = o.customer "
                 "WHERE product = :product AND region = :region AND customer <> :region")
    schema = f"""
        CREATE TABLE orders AS
          SELECT CASE WHEN n % 5 = 0 THEN n % 3 ELSE 3 + (random() * 200000)::int END AS product,
                 (random() * 19999)::int AS customer, n % 97 AS price
            FROM generate_series(1, 1000000) n;
        CREATE TABLE customers AS
          SELECT n AS id, n % 100 AS region FROM generate_series(0, 19999) n;
        SELECT weir.accelerate('tuned',
          $${statement.replace(':product', '$1').replace(':region', '$2')}$$)"""

    def feed(self, half: int) -> None:
        self.throughput(half)

    def throughput(self, half: int) -> float:
        products = "3, 200003" if half == 1 else "0, 2"
        return requests_per_second(f"\\set product random({products})\n\\set region random(0, 99)",
                                   self.statement, 20, "--time=1")

    def check(self) -> None:
        if psql("SELECT fallbacks FROM weir.statements;") != "0":
            raise SystemExit(f"{self.title}: requests fell back")


def measure_plans(workload: Workload, half: int, plans: list[str]) -> dict[str, float]:
    """The best of a few rounds for each.  One that is far behind after two gets no more."""
    best = dict.fromkeys(plans, 0.0)
    workload.feed(half)
    for number in range(ROUNDS):
        for plan in [plan for plan in best if number < 2 or best[plan] > max(best.values()) / 2]:
            migrate("tuned", plan)
            best[plan] = max(best[plan], workload.throughput(half))
    return best


def best_of_first_half(workload: Workload) -> dict[str, float]:
    """The order of its filters or joins is settled first, and then all else."""
    orders = [plan for plan in candidates("tuned") if plan.startswith(("filters", "join"))]
    figures = measure_plans(workload, 1, ["default", *orders])
    migrate("tuned", max(figures, key=lambda plan: figures[plan]))
    return measure_plans(workload, 1, candidates("tuned"))


def decisions(since: str, condition: str = "true") -> int:
    return int(psql("SELECT count(DISTINCT decision) FROM weir.decisions "
                    f"WHERE decided_at > '{since}' AND {condition};"))


def leave_to_tuner(workload: Workload, half: int, awaited: str,
                   quiet_seconds: int) -> tuple[int, float]:
    """Feeds it until a while after such a decision.  Returns the migrations and when it came."""
    since = psql("SELECT now();")
    start = time.monotonic()
    while decisions(since, awaited) == 0 and time.monotonic() < start + MOST_SECONDS:
        workload.feed(half)
    came = time.monotonic()
    while time.monotonic() < came + quiet_seconds:
        workload.feed(half)
    return decisions(since, "outcome = 'migrated'"), came - start


def measure(workload: Workload) -> None:
    start_afresh(workload.schema)
    first = best_of_first_half(workload)
    start = max(first, key=lambda plan: first[plan])
    migrate("tuned", start)

    configure(tuning_interval="1s")
    steady, _ = leave_to_tuner(workload, 1, "true", STEADY_SECONDS)
    _, seconds = leave_to_tuner(workload, 2, "outcome = 'migrated'", QUIET_SECONDS)
    configure(tuning_interval="0")
    while psql("SELECT count(*) FROM weir.workers WHERE role = 'tuner';") != "0":
        time.sleep(0.1)

    found = plan_of("tuned")
    second = measure_plans(workload, 2, [start, *candidates("tuned")])
    workload.check()
    gain, share = second[found] / second[start], second[found] / max(second.values())
    print(f'{workload.title}: from "{start}" to "{found}" after {seconds:.0f} s\n'
          f"  {gain:.1f}x as fast (>= 2 {verdict(gain >= 2)}), {share:.0%} of the best of "
          f"{len(second)} candidates (>= 90% {verdict(share >= 0.9)}); "
          f"{steady} migrations while steady ({verdict(steady == 0)})")
    for half, figures in enumerate([first, second], 1):
        print(f"  half {half}, rows a second: "
              + ", ".join(f"{plan} {rate:,.0f}" for plan, rate in figures.items()), flush=True)


if __name__ == "__main__":
    print("\n== plans that weir finds by itself when the input changes")
    for kind in (Filters, Joins, Keys):
        if kind.__name__.lower() in (sys.argv[1:] or [kind.__name__.lower()]):
            measure(kind())
