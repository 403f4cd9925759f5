"""Runs Nexmark in a Flink inside this process's JVM, from files to files, and saves its runs.

    flink_side.py FILES EVENTS ROUNDS [QUERY...]

The PG* variables name a server, which sums up the answers.  FLINK_HEAP_MB is the JVM's heap, and
FLINK_STATE is hashmap or rocksdb.
"""

import os
import shutil
import sys
import time
from configparser import SectionProxy
from pathlib import Path

from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableDescriptor, TableEnvironment

from answers import FlinkRuns, flink_answer
from schema import COLUMNS, LATENESS_SECONDS, chosen_queries, flink_sql

# State is on the heap, where it is fastest, if that has this much room for each event.
HEAP_BYTES_PER_EVENT = 1000

SETTINGS = {
    "parallelism.default": "2",
    "pipeline.object-reuse": "true",
    "taskmanager.memory.managed.size": "1 gb",
    "execution.checkpointing.interval": "10 s",
    "execution.checkpointing.min-pause": "10 s",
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


def open_environment(files: Path, state: str) -> TableEnvironment:
    configuration = Configuration()
    for name, value in SETTINGS.items():
        configuration.set_string(name, value)
    configuration.set_string("state.backend.type", state)
    configuration.set_string("execution.checkpointing.incremental", str(state != "hashmap"))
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


def run(environment: TableEnvironment, query: SectionProxy, output: Path) -> float:
    """Returns the job's seconds, which leave out planning.  CSV cannot hold retractions."""
    shutil.rmtree(output, ignore_errors=True)
    sink = (TableDescriptor.for_connector("filesystem").option("path", output.as_uri())
            .format("debezium-json" if query.getboolean("retracts") else "csv").build())
    job = environment.sql_query(flink_sql(query)).execute_insert(sink)
    start = time.monotonic()
    job.wait()
    return time.monotonic() - start


def main() -> None:
    files, events, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    queries = [query for query in chosen_queries(sys.argv[4:]) if flink_sql(query)]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    heap_mb = int(os.environ.get("FLINK_HEAP_MB") or memory >> 21)
    state = os.environ.get("FLINK_STATE") or (
        "hashmap" if events * HEAP_BYTES_PER_EVENT <= heap_mb << 20 else "rocksdb")
    output = files / "output"

    os.environ["JVM_ARGS"] = f"-Xmx{heap_mb}m {os.environ.get('JVM_ARGS', '')}"
    environment = open_environment(files, state)
    print(f"Flink's seconds, with {state} state and a heap of {heap_mb:,} MB", flush=True)

    # The first job has the JVM compile its hot code.
    run(environment, chosen_queries(["q0"])[0], output)
    for query in queries:
        seconds = [run(environment, query, output) for _ in range(rounds)]
        print(f"{query.name:<16}" + "".join(f"{one:>10.2f}" for one in seconds), flush=True)
        FlinkRuns(flink_sql(query), state, seconds,
                  flink_answer(query, output)).save(files, query.name)
    shutil.rmtree(output)
    shutil.rmtree(files / "checkpoints", ignore_errors=True)


if __name__ == "__main__":
    main()
