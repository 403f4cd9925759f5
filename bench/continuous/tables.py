"""What following a table costs its writers, how far a result lags, and how long a first fill takes.

Usage: tables.py ROWS ROUNDS [PART...]

Commits do not wait for the disk, since that would hide what weir adds to them.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from client import SYNC, check_queries, chosen_parts, psql, timed

CUSTOMERS = 10000
LATENCY_MS = 100

SETUP = """
DROP SCHEMA IF EXISTS {schema} CASCADE;
CREATE SCHEMA {schema};
SET search_path = {schema};
CREATE TABLE customer (id int PRIMARY KEY, region text);
CREATE TABLE sale (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int,
                   amount numeric(12, 2), note text);
INSERT INTO customer SELECT n, 'region ' || n % 20 FROM generate_series(1, {customers}) n;
INSERT INTO sale (customer, amount, note)
  SELECT 1 + n % {customers}, n % 9973 / 100.0, md5(n::text) FROM generate_series(1, {rows}) n;
VACUUM ANALYZE customer, sale;
"""

BY_REGION = """SELECT region, sum(amount), count(*) AS sales
                 FROM {schema}.sale JOIN {schema}.customer c ON c.id = customer
                WHERE amount >= -{n} GROUP BY region"""

FILLS = {
    "a sum by region over a join": BY_REGION.format(schema="fills", n=0),
    "a sum by customer": "SELECT customer, sum(amount) FROM fills.sale GROUP BY customer",
    "a tenth of the rows": "SELECT id, amount FROM fills.sale WHERE customer % 10 = 0",
}

WRITES = {
    "INSERT": "INSERT INTO {schema}.sale (customer, amount, note) VALUES (:customer, 1.50, 'new');",
    "UPDATE": "UPDATE {schema}.sale SET amount = amount + 1 WHERE id = :id;",
}

CHOICES = """
\\set customer random(1, {customers})
\\set id random(1, {rows})
"""

# Each client notes its backend's processor time, after it has warmed up and at its end.
METERED = """
{write}
\\set done :done + 1
\\if :done = {first} or :done = {last}
  INSERT INTO public.meter VALUES (:done = {last},
    split_part(pg_read_file('/proc/self/schedstat', 0, 100), ' ', 1)::bigint);
\\endif
"""

# The lag is the time from each of these commits until that of the step which counts it.
MARKERS = """
CREATE TABLE lag.marker (n int, sent timestamptz);
CREATE TABLE lag.seen (sales bigint);
INSERT INTO lag.customer VALUES (0, 'marked');
CREATE FUNCTION lag.note() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO lag.seen VALUES (NEW.sales); RETURN NULL; END';
CREATE TRIGGER note AFTER INSERT ON lag.r0 FOR EACH ROW WHEN (NEW.region = 'marked')
  EXECUTE FUNCTION lag.note();
"""

MARK = """
\\set n :n + 1
WITH sold AS (INSERT INTO lag.sale (customer, amount) VALUES (0, 1))
INSERT INTO lag.marker VALUES (:n);
"""

DELAYS = """
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY ms),
       percentile_cont(0.99) WITHIN GROUP (ORDER BY ms)
  FROM (SELECT 1000 * extract(epoch FROM
                 (SELECT min(pg_xact_commit_timestamp(s.xmin)) FROM lag.seen s WHERE sales >= n)
                 - pg_xact_commit_timestamp(m.xmin)) AS ms
          FROM lag.marker m) delays;
"""


def prepare(schema: str, rows: int, queries: int) -> None:
    psql(SETUP.format(schema=schema, rows=rows, customers=CUSTOMERS) + "".join(
        f"CREATE TABLE r{n} WITH (weir.continuous, weir.latency = '{LATENCY_MS} ms') AS "
        f"{BY_REGION.format(schema=schema, n=n)};" for n in range(queries)) + SYNC)


def check_result(result: str) -> None:
    psql(SYNC)
    check_queries()
    if psql(f"(TABLE {result} EXCEPT TABLE {result}_weir_query) UNION ALL "
            f"(TABLE {result}_weir_query EXCEPT TABLE {result});"):
        raise SystemExit(f"{result} is not its definition")


def start_pgbench(script: str, *options: str) -> subprocess.Popen[str]:
    with tempfile.TemporaryFile("w+") as source:
        source.write(script)
        source.seek(0)
        return subprocess.Popen(
            ["pgbench", "--no-vacuum", "--protocol=prepared", "--file=-", *options], text=True,
            stdin=source, stdout=subprocess.PIPE,
            env={**os.environ, "PGOPTIONS": "-c synchronous_commit=off"})


def finish(run: subprocess.Popen[str]) -> str:
    report = run.communicate()[0]
    if run.returncode != 0:
        raise SystemExit("pgbench failed")
    return report


def commit_microseconds(schema: str, write: str, clients: int, rows: int) -> float:
    last = max(min(rows // 10, 20000) // clients, 100)
    first = last // 10
    script = CHOICES.format(customers=CUSTOMERS, rows=rows) + METERED.format(
        write=write.format(schema=schema), first=first, last=last)

    psql("TRUNCATE public.meter;" + SYNC)
    finish(start_pgbench(script, "--define=done=0", f"--client={clients}",
                         f"--transactions={last}"))
    spent = psql("SELECT sum(CASE WHEN is_end THEN ns ELSE -ns END) FROM public.meter;")
    return float(spent) / 1000 / (clients * (last - first))


def measure_writers(rows: int, rounds: int) -> None:
    sides = {"plain": 0, "one": 1, "ten": 10}

    psql("CREATE TABLE IF NOT EXISTS public.meter (is_end boolean, ns bigint);")
    for schema, queries in sides.items():
        prepare(schema, rows, queries)
    print("One-row commits for each second of the writers' own processor time, over heap's\n")
    print("| Write | Clients | Heap, us | 1 query | 10 queries |\n|---|---|---|---|---|")
    for name, write in WRITES.items():
        for clients in (1, 4):
            times = [[commit_microseconds(schema, write, clients, rows) for schema in sides]
                     for _ in range(rounds)]
            one, ten = (statistics.median(each[0] / each[side] for each in times)
                        for side in (1, 2))
            print(f"| {name} | {clients} | {statistics.median(each[0] for each in times):.1f} "
                  f"| {one:.2f} | {ten:.2f} |", flush=True)
    check_result("one.r0")
    check_result("ten.r9")
    psql(f"DROP SCHEMA {', '.join(sides)} CASCADE;")


def measure_lag(rows: int, rounds: int) -> None:
    seconds = f"--time={2 * rounds}"

    print(f"A sum by region over a join, with weir.latency = '{LATENCY_MS} ms', "
          "beside a writer that runs flat out\n")
    print("| Write | Commits a second | Median lag, ms | p99, ms |\n|---|---|---|---|")
    for name, write in WRITES.items():
        prepare("lag", rows, 1)
        psql(MARKERS + SYNC)
        writer = start_pgbench(
            CHOICES.format(customers=CUSTOMERS, rows=rows) + write.format(schema="lag"), seconds)
        finish(start_pgbench(MARK, "--define=n=0", "--rate=100", seconds))
        rate = float(finish(writer).split("tps = ")[1].split()[0])
        check_result("lag.r0")
        median, p99 = map(float, psql(DELAYS).split("|"))
        print(f"| {name} | {rate:,.0f} | {median:.0f} | {p99:.0f} |", flush=True)
    psql("DROP SCHEMA lag CASCADE;")


def fill_seconds(sql: str) -> float:
    """Until the result has its rows, which all come in one commit"""
    start = time.monotonic()
    psql(f"""CREATE TABLE fills.r WITH (weir.continuous) AS {sql};
             DO $$ BEGIN
               WHILE NOT EXISTS (TABLE fills.r) LOOP
                 ASSERT (SELECT error IS NULL FROM weir.queries WHERE name = 'fills.r'::regclass);
                 PERFORM pg_sleep(0.005);
               END LOOP;
             END $$;""")
    seconds = time.monotonic() - start
    check_result("fills.r")
    psql("DROP TABLE fills.r;" + SYNC)
    return seconds


def measure_fills(rows: int, rounds: int) -> None:
    print(f"The first fill from {rows:,} rows\n")
    print("| Query | REFRESH, s | Fill, s | Ratio |\n|---|---|---|---|")
    for name, sql in FILLS.items():
        prepare("fills", rows, 0)
        psql(f"CREATE MATERIALIZED VIEW fills.stock AS {sql};")
        refresh = statistics.median(timed("REFRESH MATERIALIZED VIEW fills.stock;")
                                    for _ in range(rounds))
        fill = statistics.median(fill_seconds(sql) for _ in range(rounds))
        print(f"| {name} | {refresh:.2f} | {fill:.2f} | {fill / refresh:.2f} |", flush=True)
    psql("DROP SCHEMA fills CASCADE;")


def main() -> None:
    parts = {"writers": measure_writers, "lag": measure_lag, "fill": measure_fills}

    for part in chosen_parts(parts, sys.argv[3:]):
        parts[part](int(sys.argv[1]), int(sys.argv[2]))
        print()


if __name__ == "__main__":
    main()
