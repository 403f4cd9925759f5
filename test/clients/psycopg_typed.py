"""Prints the answers to statements whose parameters have other types than their columns."""

import datetime
import sys

import psycopg

STATEMENTS = [
    ("SELECT id + %s FROM sale WHERE id = %s", (1, 70000)),
    ("SELECT count(*) FROM sale WHERE price > %s AND id < 90", (120.5,)),
    ("SELECT id FROM sale WHERE at < %s ORDER BY id LIMIT %s", (datetime.date(2024, 1, 9), 3)),
    ("SELECT price FROM sale WHERE id = ANY (%s) ORDER BY id", ([1, 2, 3],)),
]

with psycopg.connect(sys.argv[1], autocommit=True) as connection:
    for statement, values in STATEMENTS:
        print(connection.execute(statement, values).fetchall())
