"""How long it takes to simulate an hour of a stream of 1,000 events a second."""

from client import psql, timed
from rig import EPOCH, STREAM, candidates, migrate, start_afresh, verdict

TARGET_SECONDS = 4

BIDS = f"""
    CREATE TABLE bid (auction bigint, bidder bigint, price bigint, ts timestamptz) {STREAM};
    INSERT INTO bid SELECT random() * 1000, random() * 1e6, exp(random() * 10),
                           {EPOCH} + n * interval '1 ms' FROM generate_series(1, 20000) n"""

QUERIES = {
    "filter": "SELECT auction, price FROM bid WHERE price > 1000 AND auction % 10 = 0",
    "tumble": "SELECT auction, weir.tumble(ts, '1 min'), count(*), max(price) FROM bid "
              "GROUP BY 1, 2",
    "hop": "SELECT w, count(*), max(price) FROM bid, weir.hop(ts, '10 s', '2 s') w GROUP BY w",
    "join": "SELECT a.price FROM bid a JOIN bid b ON a.bidder = b.bidder AND b.ts > a.ts "
            "AND b.ts < a.ts + interval '10 s' WHERE a.price > 1000",
}


def simulate_hour(name: str) -> float:
    return timed(f"""DO $$ BEGIN
        ASSERT (SELECT seconds = 3600 AND rows > 3.5e6 FROM weir.simulate('{name}'));
    END $$;""")


if __name__ == "__main__":
    print("\n== seconds to simulate an hour of 1,000 events a second")
    start_afresh(BIDS)
    for name, sql in QUERIES.items():
        psql(f'CREATE TABLE "{name}" WITH (weir.continuous) AS {sql};\nSELECT weir.sync();')
        times = []

        # A query that keeps up is never split or behind, so those choices make no other candidate.
        for plan in candidates(name):
            if plan.startswith(("batch", "workers")):
                continue
            migrate(name, plan)
            times.append(simulate_hour(name))
        print(f"{name:<8}{min(times):>6.2f} to {max(times):.2f} for {len(times)} candidates"
              f"   < {TARGET_SECONDS} {verdict(max(times) < TARGET_SECONDS)}", flush=True)
