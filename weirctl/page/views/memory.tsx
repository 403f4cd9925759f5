// Where the memory goes, and the workers.

import type { JSX } from "preact";
import { sum } from "../data/history";
import { useRows } from "../data/poll";
import { type Status, type Table, visibleStreams, type Worker } from "../data/status";
import { age, bytes, count } from "../format";
import { type Bar, Bars } from "../parts/bars";
import { Listing, State } from "../parts/listing";
import { Panel } from "../parts/panel";

const DUTIES: Record<string, string> = {
  launcher: "starts the others",
  loader: "keeps tables and statements in memory",
  sealer: "numbers the new rows of streams",
  runner: "runs continuous queries",
  assistant: "shares a continuous query that is behind",
  tuner: "tries other plans",
  server: "runs accelerated statements for sessions",
};

const largestFirst = (bars: Bar[]): Bar[] =>
  bars.filter((bar) => bar.value > 0).sort((a, b) => b.value - a.value);

function Shared({ status, tables }: { status: Status; tables: Table[] }): JSX.Element {
  const lookups = useRows<{ bytes: number }>("lookups");
  const { used_bytes = 0, total_bytes = 0 } = status.server.rows[0] ?? {};
  const uses = [
    ...tables.map((row) => ({ label: `table ${row.name}`, value: row.bytes })),
    ...status.statements.rows.map((row) => ({ label: `statement ${row.name}`, value: row.bytes })),
    ...visibleStreams(status).map((row) => ({
      label: `stream ${row.name}`,
      value: row.memory_bytes,
    })),
    {
      label: "state logs of continuous queries",
      value: sum(status.streams.rows, (row) => (row.is_internal ? row.memory_bytes : 0)),
    },
    { label: "joins of continuous queries", value: sum(lookups.rows, (row) => row.bytes) },
  ];
  const rest = {
    label: "all else, and other databases",
    value: used_bytes - sum(uses, (use) => use.value),
  };

  return (
    <Panel
      title="Shared memory"
      about={`${bytes(used_bytes)} in use, of the ${bytes(total_bytes)} that weir.memory allows. Streams and logs are only cached here, and give way.`}
      source={status.server}
      isHalf
    >
      <meter value={used_bytes} max={total_bytes} />
      <Bars bars={largestFirst([...uses, rest])} format={bytes} />
    </Panel>
  );
}

function Workers(): JSX.Element {
  const workers = useRows<Worker>("workers");

  return (
    <Panel
      title="Workers"
      source={workers}
      empty={workers.rows.length === 0 && "None is running."}
      isHalf
    >
      <Listing
        rows={workers.rows}
        fields={[
          { title: "Worker", cell: (row) => row.role },
          {
            title: "Does",
            isText: true,
            cell: (row) =>
              row.error ? (
                <State state="failed" why={row.error} />
              ) : (
                <span class="long">{DUTIES[row.role]}</span>
              ),
          },
          { title: "Process", cell: (row) => row.pid ?? "–" },
          { title: "Started", cell: (row) => age(row.age) },
        ]}
      />
    </Panel>
  );
}

export function Memory({ status }: { status: Status }): JSX.Element {
  const tables = useRows<Table>("tables");
  const states = largestFirst(
    status.queries.rows.map((row) => ({ label: row.name, value: row.memory_bytes })),
  );

  return (
    <>
      <Shared status={status} tables={tables.rows} />
      <Panel
        title="State of continuous queries"
        about="In the workers' own memory; weir.max_memory limits each query"
        source={status.queries}
        empty={states.length === 0 && "No query holds any."}
        isHalf
      >
        <Bars bars={states} format={bytes} />
      </Panel>
      <Panel
        title="Attached tables"
        source={tables}
        empty={tables.rows.length === 0 && "This role sees none."}
        isHalf
      >
        <Listing
          rows={tables.rows}
          fields={[
            { title: "Table", cell: (row) => row.name },
            {
              title: "State",
              isText: true,
              cell: (row) => <State state={row.state} why={row.reason} />,
            },
            { title: "Rows", cell: (row) => count(row.rows) },
            { title: "Memory", cell: (row) => bytes(row.bytes) },
          ]}
        />
      </Panel>
      <Workers />
    </>
  );
}
