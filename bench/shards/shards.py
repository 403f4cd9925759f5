"""The paper's applications over 1, 2 and 4 shards, with weir on the shards and with heap.

usage: shards.py COORDINATOR_PORT SHARD_PORT...

Each layout is a database of every server.  Heap is the same tables with weir.enabled off.
"""

import os
import statistics
import sys
from pathlib import Path

from libpq import Connection
from rounds import (PAPER, SCALE, Side, Workload, read_workloads, run_script, take_turns, verdict,
                    warm)

HERE = Path(__file__).parent
LAYOUTS = (1, 2, 4)
MAX_CPU_RATIO = {"portal": 0.5, "spam": 0.5}


def statement_for_shards(name: str) -> str:
    return (HERE / f"{name}.sql").read_text()


def calls_for_shards(workload: Workload) -> list[list[str]]:
    """The portal's ids are one array there."""
    if workload.name != "portal":
        return workload.calls
    return [["{" + ",".join(ids) + "}"] for ids in workload.calls]


def requests_for_call(name: str, shards: int) -> int:
    return {"trajectory": 1, "portal": shards, "spam": 1 + shards}[name]


def create_layout(port: int, shard_ports: list[int]) -> None:
    database = f"over_{len(shard_ports)}"
    Connection(port).query(f"CREATE DATABASE {database} TEMPLATE single")
    coordinator = Connection(port, database)
    coordinator.query("CREATE EXTENSION weir_shards CASCADE; CREATE EXTENSION postgres_fdw")
    for shard in shard_ports:
        Connection(shard).query(f"CREATE DATABASE {database}")
        Connection(shard, database).query("CREATE EXTENSION weir_shards CASCADE")
        coordinator.query(f"""
            CREATE SERVER s{shard} FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{os.environ["PGHOST"]}', port '{shard}', dbname '{database}');
            CREATE USER MAPPING FOR postgres SERVER s{shard} OPTIONS (user 'postgres');
            CREATE USER MAPPING FOR heap SERVER s{shard} OPTIONS (user 'heap')""")
    servers = ", ".join(f"'s{shard}'" for shard in shard_ports)
    coordinator.query(f"SELECT weir_shards.use_servers({servers})")
    run_script(port, database, HERE / "layout.sql")
    for name in ("trajectory", "portal", "spam"):
        coordinator.query(
            f"SELECT weir_shards.accelerate('{name}', $sql${statement_for_shards(name)}$sql$)")
    for shard in shard_ports:
        Connection(shard, database).query("VACUUM (FREEZE, ANALYZE)")
    coordinator.close()


def load(port: int, shard_ports: list[int]) -> None:
    print(f"== loading scale {SCALE} into each layout", file=sys.stderr)
    for server in port, *shard_ports:
        Connection(server).query(
            "CREATE ROLE heap SUPERUSER LOGIN; ALTER ROLE heap SET weir.enabled = off")
    Connection(port).query("CREATE DATABASE single")
    run_script(port, "single", PAPER / "load.sql")
    for count in LAYOUTS:
        create_layout(port, shard_ports[:count])
    Connection(port).query("CREATE TABLE loaded ()")


def hits(coordinator: Connection) -> int:
    return int(coordinator.value("SELECT sum(hits) FROM weir_shards.statements"))


def report(name: str, shards: int, heap: Side, weir: Side) -> None:
    ratio = statistics.median(sum(ours.cpu_us[1:]) / sum(theirs.cpu_us[1:])
                              for ours, theirs in zip(weir.rounds, heap.rounds))
    for label, side in ("heap", heap), ("weir", weir):
        on_shards = [side.cpu_us(1 + shard) for shard in range(shards)]
        line = (f"{name:11}{shards:6}  {label}{side.per_second():9.0f}{side.cpu_us(0):13.0f}"
                f"  {' '.join(f'{us:4.0f}' for us in on_shards):20}"
                f"{1e6 / side.cpu_us(0):12.0f}{sum(on_shards) / side.cpu_us(0):13.2f}")
        if side is weir:
            line += f"{ratio:12.3f}"
        if side is weir and name in MAX_CPU_RATIO:
            line += f"  at most {MAX_CPU_RATIO[name]}: {verdict(ratio <= MAX_CPU_RATIO[name])}"
        print(line, flush=True)


def measure(port: int, shard_ports: list[int], workload: Workload, expected: object) -> None:
    name, shards = workload.name, len(shard_ports)
    servers = [Connection(server) for server in (port, *shard_ports)]
    heap, weir = (Side(Connection(port, f"over_{shards}", role), name, statement_for_shards(name),
                       calls_for_shards(workload), servers) for role in ("heap", "postgres"))
    weir.client.query("SELECT weir_shards.sync()")
    if not heap.answers(workload.is_ordered) == weir.answers(workload.is_ordered) == expected:
        raise SystemExit(f"{name} over {shards} shards differs from one server's answers")
    warm(heap, weir)

    before = hits(weir.client)
    take_turns(heap, weir)
    sent = sum(one.calls for one in weir.rounds) * requests_for_call(name, shards)
    if hits(weir.client) - before != sent:
        raise SystemExit(f"{name}: {hits(weir.client) - before} hits for {sent} requests")
    report(name, shards, heap, weir)
    for connection in heap.client, weir.client, *servers:
        connection.close()


def main() -> None:
    port, *shard_ports = map(int, sys.argv[1:])
    if not Connection(port).value("SELECT to_regclass('loaded')"):
        load(port, shard_ports)
    single = Connection(port, "single")

    print(f"\nShards, at scale {SCALE}, for one client.  The projection is where one core of the"
          " coordinator would saturate,\nand how many cores of the shards would then be busy.\n")
    print(f"{'':34}{'CPU us a statement':34}{'projection':25}{'shards CPU':>11}")
    print(f"{'':11}shards{'':6}{'a second':>9}{'coordinator':>13}  {'each shard':20}"
          f"{'a second':>12}{'shard cores':>13}{'over heap':>12}")
    for workload in read_workloads(single):
        oracle = Side(single, workload.name, workload.statement, workload.calls, [])
        expected = oracle.answers(workload.is_ordered)
        for count in LAYOUTS:
            measure(port, shard_ports[:count], workload, expected)


if __name__ == "__main__":
    main()
