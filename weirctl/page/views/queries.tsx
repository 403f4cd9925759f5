// Continuous queries, and all about the one that is chosen.

import type { JSX } from "preact";
import { address, hrefWith } from "../address";
import { latest, rateOf } from "../data/history";
import { useRows } from "../data/poll";
import { type Query, readRate, SLOW_POLL_MS, type Status } from "../data/status";
import { age, bytes, count, moment } from "../format";
import { HistoryChart } from "../parts/line_chart";
import { type Field, Listing, State } from "../parts/listing";
import { Panel } from "../parts/panel";
import { PlanGraph } from "../parts/plan_graph";
import { SqlPanel } from "../parts/sql_panel";

interface Reject {
  rejected_at: number;
  reason: string;
  error: string | null;
  row: string;
}

const writeRate = rateOf<Query>((query) => query.rows_out);

function queryFields({ queries }: Status): Field<Query>[] {
  return [
    { title: "Query", cell: ({ name }) => <a href={hrefWith({ name })}>{name}</a> },
    { title: "State", isText: true, cell: (row) => <State state={row.state} why={row.error} /> },
    { title: "Lag, rows", cell: (row) => count(row.lag) },
    { title: "Watermark", cell: (row) => age(row.watermark_age) },
    { title: "Rows in/s", cell: ({ name }) => count(latest(queries, name, readRate)) },
    { title: "Rows out/s", cell: ({ name }) => count(latest(queries, name, writeRate)) },
    { title: "Memory", cell: (row) => bytes(row.memory_bytes) },
    { title: "Workers", cell: (row) => count(row.workers) },
    { title: "Result", cell: ({ name }) => <a href={hrefWith({ view: "results", name })}>show</a> },
  ];
}

function Rejects({ name }: { name: string }): JSX.Element {
  const rejects = useRows<Reject>("rejects", [name], SLOW_POLL_MS);

  return (
    <Panel
      title={`Latest rows that ${name} left out`}
      source={rejects}
      empty={rejects.rows.length === 0 && "There are none, late or faulty, that this role may see."}
      isHalf
    >
      <Listing
        rows={rejects.rows}
        fields={[
          { title: "When", cell: (row) => moment(row.rejected_at) },
          { title: "Why", isText: true, cell: (row) => row.error ?? row.reason },
          { title: "Row", isText: true, cell: ({ row }) => <code>{row}</code> },
        ]}
      />
    </Panel>
  );
}

export function Queries({ status }: { status: Status }): JSX.Element {
  const { queries } = status;
  const chosen = queries.rows.find((row) => row.name === address().get("name"));
  const shown = chosen ? [chosen] : queries.rows;

  return (
    <>
      <Panel
        title="Continuous queries"
        about={`Lag is the rows that a query has yet to read. Its windows that end before the watermark are closed. ${chosen ? "" : "Choose a query to see its plan."}`}
        source={queries}
        tools={chosen && <a href={hrefWith({ name: null })}>Show all</a>}
        empty={queries.rows.length === 0 && "There is none that this role may see."}
      >
        <Listing rows={shown} fields={queryFields(status)} />
      </Panel>
      {shown.length > 0 && (
        <>
          <Panel title="Lag: rows not yet read" isHalf>
            <HistoryChart history={queries} rows={shown} measure={(row) => row.lag} />
          </Panel>
          <Panel title="Rows read each second" isHalf>
            <HistoryChart history={queries} rows={shown} measure={readRate} />
          </Panel>
        </>
      )}
      {chosen && <PlanGraph name={chosen.name} />}
      {chosen && <SqlPanel query="query_sql" name={chosen.name} isHalf />}
      {chosen && <Rejects name={chosen.name} />}
    </>
  );
}
