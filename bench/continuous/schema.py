"""Nexmark's three kinds of event, in types that both sides know, and its queries."""

import configparser
from pathlib import Path

COLUMNS: dict[str, str] = {
    "person": "id bigint, name varchar, email varchar, credit_card varchar, city varchar, "
              "state varchar, ts timestamp(3), extra varchar",
    "auction": "id bigint, item_name varchar, description varchar, initial_bid bigint, "
               "reserve bigint, ts timestamp(3), expires timestamp(3), seller bigint, "
               "category bigint, extra varchar",
    "bid": "auction bigint, bidder bigint, price bigint, channel varchar, url varchar, "
           "ts timestamp(3), extra varchar",
}

LATENESS_SECONDS = 4

FRESH_STREAMS = "DROP TABLE IF EXISTS result, person, auction, bid CASCADE;" + "".join(
    f"CREATE TABLE {kind} ({columns}) USING weir_stream WITH (weir.event_time = 'ts');"
    for kind, columns in COLUMNS.items())


def chosen_queries(names: list[str]) -> list[configparser.SectionProxy]:
    queries = configparser.ConfigParser(interpolation=None)
    queries.read(Path(__file__).parent / "queries.ini")
    for name in names:
        if name not in queries.sections():
            raise SystemExit(f'"{name}" is not a query of bench/continuous/queries.ini')
    return [queries[name] for name in names or queries.sections()]


def flink_sql(query: configparser.SectionProxy) -> str:
    """Empty if Flink does not run the query"""
    return query.get("flink", query["sql"])
