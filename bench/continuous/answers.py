"""Reduces a result to a checksum of its net rows, and keeps Flink's runs for weir's to meet."""

import json
from configparser import SectionProxy
from dataclasses import asdict, dataclass
from pathlib import Path

from client import psql
from schema import FRESH_STREAMS, flink_sql


@dataclass
class Answer:
    rows: int
    checksum: int


@dataclass
class FlinkRuns:
    sql: str
    state: str
    seconds: list[float]
    answer: Answer

    def save(self, files: Path, name: str) -> None:
        (files / f"flink_{name}.json").write_text(json.dumps(asdict(self)))


def saved_runs(files: Path, query: SectionProxy) -> FlinkRuns | None:
    path = files / f"flink_{query.name}.json"
    if not path.exists():
        return None
    fields = json.loads(path.read_text())
    fields["answer"] = Answer(**fields["answer"])
    runs = FlinkRuns(**fields)
    return runs if runs.sql == flink_sql(query) else None


def columns_of(relation: str) -> str:
    return psql("SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) "
                f"FROM pg_attribute WHERE attrelid = '{relation}'::regclass;")


def sum_up(script: str, source: str, columns: str, sign: str) -> Answer:
    """The sum of the rows' 62-bit hashes, each with its sign, depends on no order."""
    rows, checksum = psql(f"""{script}
        SELECT coalesce(sum({sign}), 0),
               coalesce(sum({sign} * (hash_record_extended(ROW({columns}), 0) >> 2)), 0)
          FROM {source};""").split("|")
    return Answer(int(rows), int(checksum))


def weir_answer(query: SectionProxy) -> Answer:
    return sum_up("", "result", columns_of("result_weir_query"),
                  "1" if query["emit"] == "final" else "weir_diff")


def flink_answer(query: SectionProxy, output: Path) -> Answer:
    """Flink's files are read as the types of weir's query."""
    psql(f"{FRESH_STREAMS} CREATE VIEW answer AS {query['sql']};")
    columns = columns_of("answer")
    parts = list(output.glob("part-*"))
    if not query.getboolean("retracts"):
        return sum_up("CREATE TEMP TABLE flink (LIKE answer);\n" + "".join(
            f"\\copy flink FROM '{part}' (FORMAT csv)\n" for part in parts), "flink", columns, "1")
    script = "CREATE TEMP TABLE change (line jsonb);\n" + "".join(
        f"\\copy change FROM '{part}' (FORMAT csv, QUOTE e'\\x01', DELIMITER e'\\x02')\n"
        for part in parts)
    return sum_up(script, """
        change, (VALUES ('before', -1), ('after', 1)) side (image, sign),
        jsonb_populate_record(NULL::answer, nullif(line -> image, 'null'))
        WHERE jsonb_typeof(line -> image) = 'object'""", columns, "sign")
