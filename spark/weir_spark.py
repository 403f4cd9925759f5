"""Reads and writes weir's tables and streams from Spark 4.  docs/spark.md is the manual.

"conninfo" is a libpq connection string for a coordinator or a single server.  The shards of a
table are looked up there, and reached directly with the same user and other settings.
"""

import functools
import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession, types
from pyspark.sql.datasource import DataSource, DataSourceStreamReader, InputPartition

JDBC_CATALOG = "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
JDBC_SETTINGS = ("user", "password", "sslmode", "sslcert", "sslkey", "sslrootcert", "options")
FETCHED_ROWS = 10_000
ROWS_PER_TASK = 100_000

SPARK_TYPES = {
    "boolean": types.BooleanType(), "smallint": types.ShortType(),
    "integer": types.IntegerType(), "bigint": types.LongType(), "real": types.FloatType(),
    "double precision": types.DoubleType(), "bytea": types.BinaryType(), "date": types.DateType(),
    "timestamp with time zone": types.TimestampType(),
    "timestamp without time zone": types.TimestampNTZType()}
MAX_DECIMAL_DIGITS = 38

# By the shard's number, the first offset that has not been read
Offsets = dict[str, int]


@dataclass(frozen=True)
class Shard:
    """Where a share of a table's rows is"""
    conninfo: str
    schema: str
    table: str

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.conninfo, autocommit=True, connect_timeout=10)

    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.table)

    def quoted(self) -> str:
        return ".".join('"' + name.replace('"', '""') + '"' for name in (self.schema, self.table))


def _find_table(connection: psycopg.Connection[Any], conninfo: str, table: str) -> Shard:
    return Shard(conninfo, *connection.execute(
        """SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid = %s::text::regclass""", [table]).fetchall()[0])


def locate(conninfo: str, table: str) -> list[Shard]:
    """A table that is not distributed is its own only shard."""
    with psycopg.connect(conninfo, autocommit=True) as coordinator:
        whole = _find_table(coordinator, conninfo, table)
        children = coordinator.execute(
            """SELECT srvoptions, ftoptions
                 FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
                 LEFT JOIN pg_foreign_table ON ftrelid = inhrelid
                 LEFT JOIN pg_foreign_server s ON s.oid = ftserver
                WHERE inhparent = %s::text::regclass ORDER BY length(relname), relname""",
            [table]).fetchall()
    if not children or any(server is None for server, _ in children):
        return [whole]
    shards = []
    for server, foreign in children:
        options = dict(option.split("=", 1) for option in server + (foreign or []))
        if "table_name" not in options:
            raise ValueError(f"a partition of {table} has no table_name option")
        address = {key: options[key] for key in ("host", "port", "dbname") if key in options}
        shards.append(Shard(make_conninfo(conninfo, **address),
                            options.get("schema_name", whole.schema), options["table_name"]))
    return shards


def _jdbc_options(conninfo: str) -> dict[str, str]:
    given = {key: str(value) for key, value in conninfo_to_dict(conninfo).items()}
    host = given.get("host", "localhost")
    if host.startswith(("/", "@")) or "," in host:
        raise ValueError(f'JDBC needs one host on the network, not "{host}"')
    address = f"{f'[{host}]' if ':' in host else host}:{given.get('port', 5432)}"
    return {"url": f"jdbc:postgresql://{address}/{quote(given.get('dbname', ''), safe='')}",
            "driver": "org.postgresql.Driver",
            **{key: given[key] for key in JDBC_SETTINGS if key in given}}


def _read_shard(spark: SparkSession, shard: Shard) -> DataFrame:
    """Spark pushes aggregates only to a catalog's tables, and keeps a catalog by its name."""
    catalog = "weir_" + hashlib.sha256(shard.conninfo.encode()).hexdigest()[:12]
    spark.conf.set(f"spark.sql.catalog.{catalog}", JDBC_CATALOG)
    options = {**_jdbc_options(shard.conninfo), "fetchsize": str(FETCHED_ROWS)}
    for key, value in options.items():
        spark.conf.set(f"spark.sql.catalog.{catalog}.{key}", value)
    return spark.table(".".join("`" + name.replace("`", "``") + "`"
                                for name in (catalog, shard.schema, shard.table)))


def read(spark: SparkSession, conninfo: str, table: str,
         on_each_shard: Callable[[DataFrame], DataFrame] = lambda rows: rows) -> DataFrame:
    """All the shards' rows, a task to each, or all that "on_each_shard" makes of them"""
    return functools.reduce(DataFrame.union, (on_each_shard(_read_shard(spark, shard))
                                              for shard in locate(conninfo, table)))


def append(rows: DataFrame, conninfo: str, table: str) -> None:
    """Through the coordinator, which knows each row's shard.  A task is one transaction."""
    with psycopg.connect(conninfo, autocommit=True) as coordinator:
        target = _find_table(coordinator, conninfo, table)
    (rows.write.format("jdbc").mode("append")
     .options(**_jdbc_options(conninfo), dbtable=target.quoted(), reWriteBatchedInserts="true",
              stringtype="unspecified")
     .save())


def _spark_type(name: str, digits: int, scale: int) -> types.DataType:
    """What Spark cannot hold exactly comes as text."""
    if name == "numeric" and 0 <= scale <= digits and 0 < digits <= MAX_DECIMAL_DIGITS:
        return types.DecimalType(digits, scale)
    return SPARK_TYPES.get(name, types.StringType())


def _stream_offsets(connection: psycopg.Connection[Any], shard: Shard) -> tuple[int, int]:
    """The oldest row's, and the next to be given"""
    found = connection.execute(
        "SELECT first_offset, next_offset FROM weir.streams WHERE stream = %s::text::regclass",
        [shard.quoted()]).fetchone()
    if found is None:
        raise ValueError(f"{shard.quoted()} is not a stream that this role may read")
    return found


def _went_back(shard: Shard, offset: int) -> RuntimeError:
    return RuntimeError(f"{shard.quoted()} ends before offset {offset}, which the checkpoint has:"
                        " it was made again, or its server has lost commits")


@dataclass
class _Slice(InputPartition):
    shard: Shard
    start: int
    end: int


@dataclass
class _StreamReader(DataSourceStreamReader):
    shards: list[Shard]
    schema: types.StructType
    consumer: str | None
    rows_per_task: int

    def _ask_each(self, ask: Callable[[psycopg.Connection[Any], Shard], int]) -> Offsets:
        offsets = {}
        for number, shard in enumerate(self.shards):
            with shard.connect() as connection:
                offsets[str(number)] = ask(connection, shard)
        return offsets

    def _first_offset(self, connection: psycopg.Connection[Any], shard: Shard) -> int:
        if self.consumer is None:
            return _stream_offsets(connection, shard)[0]
        found = connection.execute(
            "SELECT position FROM weir.consumers WHERE stream = %s::text::regclass AND name = %s",
            [shard.quoted(), self.consumer]).fetchone()
        if found is not None:
            return found[0]
        connection.execute("SELECT weir.create_consumer(%s::text::regclass, %s)",
                           [shard.quoted(), self.consumer])
        return self._first_offset(connection, shard)

    def initialOffset(self) -> Offsets:
        return self._ask_each(self._first_offset)

    def latestOffset(self) -> Offsets:
        return self._ask_each(lambda connection, shard: _stream_offsets(connection, shard)[1])

    def partitions(self, start: Offsets, end: Offsets) -> Sequence[InputPartition]:
        if not len(start) == len(end) == len(self.shards):
            raise RuntimeError(f"the checkpoint is of {len(start)} shards, not {len(self.shards)}")
        slices = []
        for number, shard in enumerate(self.shards):
            first, last = start[str(number)], end[str(number)]
            if last < first:
                raise _went_back(shard, first)
            slices += [_Slice(shard, offset, min(offset + self.rows_per_task, last))
                       for offset in range(first, last, self.rows_per_task)]
        return slices

    def read(self, partition: _Slice | None) -> Iterator[tuple[Any, ...]]:
        if partition is None:
            return
        columns = sql.SQL(", ").join(
            sql.SQL("{}::text" if isinstance(field.dataType, types.StringType) else "{}")
            .format(sql.Identifier(field.name)) for field in self.schema)
        with partition.shard.connect() as connection:
            # weir.slice refuses a range that has expired, but cuts short one that is yet to come.
            if _stream_offsets(connection, partition.shard)[1] < partition.end:
                raise _went_back(partition.shard, partition.end)
            yield from connection.execute(
                sql.SQL("SELECT {} FROM weir.slice(NULL::{}, {}, {})").format(
                    columns, partition.shard.identifier(), partition.start, partition.end))

    def commit(self, end: Offsets) -> None:
        """Spark will not ask for earlier rows again, so retention may have them."""
        for number, shard in enumerate(self.shards if self.consumer else []):
            with shard.connect() as connection:
                connection.execute("SELECT weir.seek(%s::text::regclass, %s, %s)",
                                   [shard.quoted(), self.consumer, end[str(number)]])


class StreamSource(DataSource):
    """The "weir" format of readStream"""

    @classmethod
    def name(cls) -> str:
        return "weir"

    def _shards(self) -> list[Shard]:
        if "conninfo" not in self.options or "stream" not in self.options:
            raise ValueError('the weir source needs the options "conninfo" and "stream"')
        return locate(self.options["conninfo"], self.options["stream"])

    def schema(self) -> types.StructType:
        shard = self._shards()[0]
        with shard.connect() as connection:
            _stream_offsets(connection, shard)
            columns = connection.execute(
                """SELECT attname, atttypid::regtype::text, (atttypmod - 4) >> 16,
                          (atttypmod - 4) & 65535
                     FROM pg_attribute WHERE attrelid = %s::text::regclass AND attnum > 0
                      AND NOT attisdropped ORDER BY attnum""", [shard.quoted()]).fetchall()
        return types.StructType([types.StructField(name, _spark_type(*described))
                                 for name, *described in columns])

    def streamReader(self, schema: types.StructType) -> DataSourceStreamReader:
        rows_per_task = int(self.options.get("rows_per_task", ROWS_PER_TASK))
        if rows_per_task < 1:
            raise ValueError('the option "rows_per_task" must be positive')
        return _StreamReader(self._shards(), schema, self.options.get("consumer"), rows_per_task)


def register(spark: SparkSession) -> None:
    """The source travels whole to the executors, which then need only psycopg."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    spark.dataSource.register(StreamSource)
