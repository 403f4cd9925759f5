"""Runs a query in a Flink inside this process's JVM, from files to files."""

import time
from pathlib import Path

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableDescriptor, TableEnvironment

from schema import COLUMNS, LATENESS_SECONDS

SETTINGS = {
    "parallelism.default": "2",
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "execution.checkpointing.interval": "10 s",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1 s",
    "table.exec.mini-batch.size": "50000",
    "table.local-time-zone": "UTC",
    "restart-strategy.type": "none",
    "rest.address": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "jobmanager.rpc.address": "127.0.0.1",
    "taskmanager.host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
}


def open_environment(files: Path) -> TableEnvironment:
    configuration = Configuration()
    for name, value in SETTINGS.items():
        configuration.set_string(name, value)
    configuration.set_string("execution.checkpointing.dir", (files / "checkpoints").as_uri())
    environment = TableEnvironment.create(EnvironmentSettings.new_instance().in_streaming_mode()
                                          .with_configuration(configuration).build())

    watermark = f", WATERMARK FOR ts AS ts - INTERVAL '{LATENESS_SECONDS}' SECOND"
    tables = {kind: columns + watermark for kind, columns in COLUMNS.items()}
    for kind, columns in {**tables, "side_input": "k bigint, v varchar"}.items():
        environment.execute_sql(
            f"CREATE TABLE {kind} ({columns.replace('varchar', 'string')}) WITH ('format' = 'csv', "
            f"'connector' = 'filesystem', 'path' = '{(files / kind).as_uri()}')")
    return environment


def run(environment: TableEnvironment, sql: str, has_changes: bool, output: Path) -> float:
    """Returns the job's seconds, which leave out planning.  CSV cannot hold changes."""
    sink = (TableDescriptor.for_connector("filesystem").option("path", output.as_uri())
            .format("debezium-json" if has_changes else "csv").build())
    job = environment.sql_query(sql).execute_insert(sink)
    start = time.monotonic()
    job.wait()
    return time.monotonic() - start
