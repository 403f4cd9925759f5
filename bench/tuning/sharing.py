"""The cost of 20 queries, and of 20 statements, that differ only in their last step."""

from client import check_queries, psql, timed, worker_seconds
from rig import EPOCH, STREAM, configure, start_afresh, verdict

PLANS = 20
TARGET = 3
ROUNDS = 3

BIDS = f"""
    CREATE TABLE bid (auction bigint, price bigint, ts timestamptz) {STREAM};
    INSERT INTO bid SELECT random() * {{auctions}}, exp(random() * 10),
                           {EPOCH} + n * interval '100 us' FROM generate_series(1, 3000000) n"""

ALERT = """
    CREATE TABLE alert{n} USING weir_stream WITH (weir.continuous, weir.emit = final) AS
      SELECT auction, w, max(price) AS top, count(*) FROM bid, weir.hop(ts, '10 s', '2 s') w
       GROUP BY auction, w HAVING max(price) > 22000 + {n};"""

ITEMS = "CREATE TABLE item AS SELECT n % 100000 AS k, n AS v FROM generate_series(1, 2000000) n"
LOOKUP = "SELECT weir.accelerate('s{n}', 'SELECT v + {n} FROM item WHERE k = $1');"


def queries_cost(count: int) -> tuple[float, float]:
    """The workers' processor time over the backlog, and the time that passes"""
    before = worker_seconds("runner|assistant|sealer")
    elapsed = timed("BEGIN;" + "".join(ALERT.format(n=n) for n in range(count))
                    + "COMMIT;\nSELECT weir.sync();")
    used = worker_seconds("runner|assistant|sealer") - before
    check_queries()
    psql("DROP TABLE " + ", ".join(f"alert{n}" for n in range(count)) + ";\nSELECT weir.sync();")
    return used, elapsed


def measure_queries(auctions: int) -> None:
    start_afresh(BIDS.format(auctions=auctions))
    costs = [(queries_cost(1), queries_cost(PLANS)) for _ in range(ROUNDS)]
    one, shared = min(cost[0] for cost in costs), min(cost[1] for cost in costs)
    configure(enable_sharing="off")
    apart = queries_cost(PLANS)
    configure(enable_sharing="on")
    ratio = shared[0] / one[0]
    print(f"windows of {auctions:>5} keys: one query {one[0]:.2f} s of processor, {PLANS} "
          f"{ratio:.1f}x (< {TARGET} {verdict(ratio < TARGET)}), "
          f"unshared {apart[0] / one[0]:.1f}x; elapsed {one[1]:.2f} s, "
          f"{shared[1] / one[1]:.1f}x and {apart[1] / one[1]:.1f}x", flush=True)


def measure_statements() -> None:
    start_afresh(ITEMS)
    sizes = [int(psql("".join(LOOKUP.format(n=n) for n in range(count)) + "\nSELECT weir.sync();\n"
                      "SELECT sum(bytes) FROM weir.statements WHERE state = 'ready';"))
             for count in (1, PLANS)]
    print(f"synopses: one statement {sizes[0] / 1e6:.1f} MB, {PLANS} {sizes[1] / sizes[0]:.2f}x")


if __name__ == "__main__":
    print(f"\n== {PLANS} plans that differ only in their last step")
    for keys in (100, 5000):
        measure_queries(keys)
    measure_statements()
