"""Throughput against skew, after section 6.3 of Zou et al., before and after weir.optimize."""

from client import psql
from rig import EPOCH, STREAM, backlog_seconds, migrate, plan_of, start_afresh

ROWS = 500_000
ROUNDS = 3

SCHEMA = f"""
    CREATE TABLE log (host int, message text, ts timestamptz) {STREAM};
    CREATE TABLE tuned WITH (weir.continuous) AS
      SELECT host, weir.tumble(ts, '1 min'), count(*) FILTER (WHERE message ILIKE '%timeout%')
        FROM log GROUP BY 1, 2"""

INSERT = f"""
    INSERT INTO log
    SELECT CASE WHEN random() < {{skew}} THEN 0 ELSE random() * 1000 END,
           repeat('GET /orders/' || n % 50 || ' took too long; ', 8), {EPOCH} + n * interval '10 us'
      FROM generate_series({{first}}, {{first}} + {ROWS} - 1) n"""


def measure(skew: float) -> None:
    start_afresh(SCHEMA)
    backlog_seconds("tuned", INSERT.format(skew=skew, first=0))
    psql("SELECT weir.optimize('tuned');")
    plans = ["default", plan_of("tuned")]
    rates = [0.0, 0.0]
    for turn in range(2 * ROUNDS):
        migrate("tuned", plans[turn % 2])
        seconds = backlog_seconds("tuned", INSERT.format(skew=skew, first=(turn + 1) * ROWS))
        rates[turn % 2] = max(rates[turn % 2], ROWS / seconds)
    print(f"{skew:>5.0%}{rates[0]:>13,.0f}{rates[1]:>13,.0f}{rates[1] / rates[0]:>7.2f}x"
          f"  {plans[1]}", flush=True)


if __name__ == "__main__":
    print("\n== rows a second on two workers, with a share of them on one key")
    print(f"{'share':>5}{'before':>13}{'after':>13}{'':>8}  plan")
    for share in (0.25, 0.4, 0.55, 0.7):
        measure(share)
