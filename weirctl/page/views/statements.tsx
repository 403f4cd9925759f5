// Accelerated statements, and all about the one that is chosen.

import type { JSX } from "preact";
import { address, hrefWith } from "../address";
import { latest } from "../data/history";
import type { Statement, Status } from "../data/status";
import { callRate, classLimitMs, hitShare, meanLatency, percentileLimitMs } from "../data/status";
import { count, duration, percent } from "../format";
import { type Bar, Bars } from "../parts/bars";
import { HistoryChart } from "../parts/line_chart";
import { type Field, Listing, State } from "../parts/listing";
import { Panel } from "../parts/panel";
import { PlanGraph } from "../parts/plan_graph";
import { SqlPanel } from "../parts/sql_panel";

const LATENCY = "The plan's own time, from a sample of the hits; not parsing, nor the network";

const reasons = (statement: Statement): Bar[] =>
  Object.entries(statement.fallback_reasons)
    .map(([label, value]) => ({ label, value }))
    .sort((a, b) => b.value - a.value);

function latencyClasses({ time_histogram, timed_hits }: Statement): Bar[] {
  const last = time_histogram.length - 1;
  const label = (i: number): string => {
    const [from, to] = [duration(classLimitMs(i - 1)), duration(classLimitMs(i))];

    return i === 0 ? `under ${to}` : i === last ? `over ${from}` : `${from} to ${to}`;
  };

  return time_histogram.flatMap((hits, i) =>
    hits > 0 ? [{ label: label(i), value: hits / timed_hits }] : [],
  );
}

function statementFields({ statements }: Status): Field<Statement>[] {
  return [
    { title: "Statement", cell: ({ name }) => <a href={hrefWith({ name })}>{name}</a> },
    { title: "State", isText: true, cell: (row) => <State state={row.state} why={row.reason} /> },
    { title: "Calls/s", cell: ({ name }) => count(latest(statements, name, callRate)) },
    { title: "Hit rate now", cell: ({ name }) => percent(latest(statements, name, hitShare)) },
    { title: "Hits", cell: (row) => count(row.hits) },
    { title: "Fallbacks", cell: (row) => count(row.fallbacks) },
    { title: "Mean latency", meaning: LATENCY, cell: (row) => duration(row.mean_ms) },
    { title: "99% under", meaning: LATENCY, cell: (row) => duration(percentileLimitMs(row, 0.99)) },
    {
      title: "Falls back mostly because",
      isText: true,
      cell: (row) => <span class="long">{reasons(row)[0]?.label ?? "–"}</span>,
    },
  ];
}

function Details({ statement }: { statement: Statement }): JSX.Element {
  return (
    <>
      <Panel
        title="Why it fell back"
        about="Calls that ran PostgreSQL's own plan"
        empty={statement.fallbacks === 0 && "It has never had to."}
        isHalf
      >
        <Bars bars={reasons(statement)} />
      </Panel>
      <Panel
        title="How long its hits took"
        about={LATENCY}
        empty={statement.timed_hits === 0 && "None has been timed yet. One in 16 is."}
        isHalf
      >
        <Bars bars={latencyClasses(statement)} format={percent} />
      </Panel>
      <PlanGraph name={statement.name} />
      <SqlPanel query="statement_sql" name={statement.name} />
    </>
  );
}

export function Statements({ status }: { status: Status }): JSX.Element {
  const { statements } = status;
  const chosen = statements.rows.find((row) => row.name === address().get("name"));
  const shown = chosen ? [chosen] : statements.rows;

  return (
    <>
      <Panel
        title="Accelerated statements"
        about={`A hit is served from memory; a fallback runs PostgreSQL's own plan. ${chosen ? "" : "Choose a statement to see more."}`}
        tools={chosen && <a href={hrefWith({ name: null })}>Show all</a>}
        source={statements}
        empty={statements.rows.length === 0 && "This role sees none. The Advice tab suggests some."}
      >
        <Listing rows={shown} fields={statementFields(status)} />
      </Panel>
      {shown.length > 0 && (
        <>
          <Panel title="Calls each second" isHalf>
            <HistoryChart history={statements} rows={shown} measure={callRate} />
          </Panel>
          <Panel title="Mean latency of hits" isHalf>
            <HistoryChart
              history={statements}
              rows={shown}
              measure={meanLatency}
              format={duration}
            />
          </Panel>
        </>
      )}
      {chosen && <Details statement={chosen} />}
    </>
  );
}
