"""Nexmark's three kinds of event, in types that both sides know."""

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
