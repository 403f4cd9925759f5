"""As little of libpq as a benchmark needs, so that the client's own time stays small."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

COMMAND_OK, TUPLES_OK = 1, 2
POINTER, INT, STRING = ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p
Rows = list[tuple[str, ...]]
Arguments = ctypes.Array

lib = ctypes.CDLL(os.environ.get("LIBPQ", "libpq.so.5"))
signatures: list[tuple[Any, Any, list[Any]]] = [
    (lib.PQconnectdb, POINTER, [STRING]),
    (lib.PQerrorMessage, STRING, [POINTER]),
    (lib.PQfinish, None, [POINTER]),
    (lib.PQexec, POINTER, [POINTER, STRING]),
    (lib.PQprepare, POINTER, [POINTER, STRING, STRING, INT, POINTER]),
    (lib.PQexecPrepared, POINTER, [POINTER, STRING, INT, POINTER, POINTER, POINTER, INT]),
    (lib.PQresultStatus, INT, [POINTER]),
    (lib.PQntuples, INT, [POINTER]),
    (lib.PQnfields, INT, [POINTER]),
    (lib.PQgetvalue, STRING, [POINTER, INT, INT]),
    (lib.PQclear, None, [POINTER])]
for function, result, parameters in signatures:
    function.restype, function.argtypes = result, parameters


def arguments(values: Sequence[str]) -> Arguments:
    return (STRING * len(values))(*(value.encode() for value in values))


class Connection:
    def __init__(self, port: int, database: str = "postgres", user: str = "postgres") -> None:
        self.handle = lib.PQconnectdb(f"port={port} dbname={database} user={user}".encode())
        self.query("SET client_min_messages = warning")

    def close(self) -> None:
        lib.PQfinish(self.handle)

    def checked(self, outcome: int) -> int:
        if lib.PQresultStatus(outcome) not in (COMMAND_OK, TUPLES_OK):
            raise SystemExit(lib.PQerrorMessage(self.handle).decode())
        return outcome

    def rows_of(self, outcome: int) -> Rows:
        columns = range(lib.PQnfields(self.checked(outcome)))
        rows = [tuple(lib.PQgetvalue(outcome, row, column).decode() for column in columns)
                for row in range(lib.PQntuples(outcome))]
        lib.PQclear(outcome)
        return rows

    def query(self, sql: str) -> Rows:
        return self.rows_of(lib.PQexec(self.handle, sql.encode()))

    def value(self, sql: str) -> str:
        return self.query(sql)[0][0]

    def prepare(self, name: bytes, sql: str) -> None:
        self.rows_of(lib.PQprepare(self.handle, name, sql.encode(), 0, None))

    def send(self, name: bytes, values: Arguments) -> int:
        return lib.PQexecPrepared(self.handle, name, len(values), values, None, None, 0)

    def answer(self, name: bytes, values: Arguments) -> Rows:
        return self.rows_of(self.send(name, values))

    def call(self, name: bytes, values: Arguments) -> None:
        lib.PQclear(self.checked(self.send(name, values)))
