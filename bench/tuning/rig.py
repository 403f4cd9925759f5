"""What the measurements of tuning share."""

import subprocess
import tempfile

from client import check_queries, psql, timed

STREAM = "USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s')"
EPOCH = "timestamptz '2026-01-01'"


def start_afresh(script: str, *options: str) -> None:
    psql("SELECT weir.decelerate(name) FROM weir.statements;"
         f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; {script}; SELECT weir.sync();",
         *options)


def configure(**settings: str) -> None:
    psql("".join(f"ALTER SYSTEM SET weir.{name} = '{value}';\n" for name, value in settings.items())
         + "SELECT pg_reload_conf();")


def migrate(name: str, plan: str) -> None:
    psql(f"SELECT weir.migrate('{name}', '{plan}');\nSELECT weir.sync();")


def plan_of(name: str) -> str:
    return psql(f"SELECT weir.sync();\nSELECT plan FROM weir.plans WHERE name = '{name}';")


def candidates(name: str) -> list[str]:
    return psql(f"SELECT weir.candidates('{name}');").splitlines()


def backlog_seconds(name: str, inserts: str) -> float:
    """How long the query takes over rows that came while it was paused"""
    psql(f"SELECT weir.pause('{name}');\n{inserts};\nSELECT weir.sync();")
    seconds = timed(f"SELECT weir.resume('{name}');\nSELECT weir.sync();")
    check_queries()
    return seconds


def requests_per_second(variables: str, statement: str, depth: int, *options: str) -> float:
    """pgbench's, with so many requests to a pipeline"""
    with tempfile.NamedTemporaryFile("w") as script:
        requests = f"{variables}\n{statement};\n" * depth
        script.write(f"\\startpipeline\n{requests}\\endpipeline\n")
        script.flush()
        report = subprocess.run(["pgbench", "--no-vacuum", "--protocol=prepared", "--file",
                                 script.name, *options], text=True, check=True,
                                capture_output=True).stdout
    return depth * float(report.split("tps = ")[1].split()[0])


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
