"""Sends the statement through psycopg, in the way that the first argument names, for each
customer in the rest.  Prints rows as psql -At does."""

import sys

import psycopg

STATEMENT = """
    SELECT p.id, c.name, p.total, p.placed
      FROM purchase p JOIN customer c ON c.id = p.customer_id
     WHERE p.customer_id = %s ORDER BY p.id"""

LIST_STATEMENT = """
    SELECT p.id, c.name, p.total, p.placed
      FROM purchase p JOIN customer c ON c.id = p.customer_id
     WHERE c.name = ANY (%s) ORDER BY p.id LIMIT %s"""

CURSORS = {
    "bound": lambda connection: connection.cursor(),
    "literals": psycopg.ClientCursor,
    "binary": lambda connection: connection.cursor(binary=True),
    "named": lambda connection: connection.cursor("portal"),
}


def main(way: str, *customers: str) -> None:
    with psycopg.connect() as connection:
        for customer in customers:
            with CURSORS[way.removesuffix("_list")](connection) as cursor:
                if way.endswith("_list"):
                    cursor.execute(LIST_STATEMENT, [[f"customer {customer}", "nobody's"], 1000])
                else:
                    # psycopg sends the narrowest integer type that holds the value.
                    cursor.execute(STATEMENT, [int(customer)])
                for row in cursor:
                    print("|".join("" if value is None else str(value) for value in row))


if __name__ == "__main__":
    main(*sys.argv[1:])
