// Is weir being used, is it keeping up, and if not, why?

import type { JSX } from "preact";
import { address, hrefWith } from "../address";
import { latest, sum } from "../data/history";
import { type Polled, useRows } from "../data/poll";
import { findProblems } from "../data/problems";
import type { Consumer, Status, Table, Worker } from "../data/status";
import {
  arrivalRate,
  callRate,
  hitsRate,
  isResult,
  SLOW_POLL_MS,
  visibleStreams,
} from "../data/status";
import { bytes, count, percent } from "../format";
import { Listing } from "../parts/listing";
import { Panel } from "../parts/panel";
import { Result } from "../parts/result";
import { Arrivals, NO_STREAMS, streamFields } from "./streams";

interface TileProps {
  view: string;
  title: string;
  source: Polled;
  figure: string;
  detail: string;
}

function Tile({ view, title, source, figure, detail }: TileProps): JSX.Element {
  return (
    <a class="tile" href={hrefWith({ view, name: null })}>
      <span>{title}</span>
      <strong>{source.answer ? figure : "–"}</strong>
      <span>{source.answer ? detail : source.failure && "cannot be read now"}</span>
    </a>
  );
}

function Tiles({ status }: { status: Status }): JSX.Element {
  const { streams, statements, queries, server } = status;
  const inputs = visibleStreams(status).filter((stream) => !isResult(status, stream));
  const arriving = sum(inputs, ({ name }) => latest(streams, name, arrivalRate));
  const calls = sum(statements.rows, ({ name }) => latest(statements, name, callRate));
  const hits = sum(statements.rows, ({ name }) => latest(statements, name, hitsRate));
  const running = queries.rows.filter((query) => query.state === "running");
  const lag = queries.rows.reduce((most, query) => Math.max(most, query.lag ?? 0), 0);
  const { used_bytes = 0, total_bytes = 0 } = server.rows[0] ?? {};

  return (
    <div class="tiles">
      <Tile
        view="streams"
        title="Ingest"
        source={streams}
        figure={streams.samples.length > 1 ? count(arriving) : "–"}
        detail="rows a second, from clients"
      />
      <Tile
        view="queries"
        title="Continuous queries running"
        source={queries}
        figure={`${running.length} of ${queries.rows.length}`}
        detail={`at most ${count(lag)} rows behind`}
      />
      <Tile
        view="statements"
        title="Statements served from memory"
        source={statements}
        figure={percent(hits / calls)}
        detail={calls > 0 ? `of ${count(calls)} calls a second` : "no calls now"}
      />
      <Tile
        view="memory"
        title="Shared memory in use"
        source={server}
        figure={percent(used_bytes / total_bytes)}
        detail={`${bytes(used_bytes)} of ${bytes(total_bytes)}`}
      />
    </div>
  );
}

function Problems({ status }: { status: Status }): JSX.Element | null {
  const consumers = useRows<Consumer>("consumers", [], SLOW_POLL_MS);
  const tables = useRows<Table>("tables", [], SLOW_POLL_MS);
  const workers = useRows<Worker>("workers", [], SLOW_POLL_MS);
  const problems = findProblems(status, consumers.rows, tables.rows, workers.rows);

  if (problems.length === 0) return null;
  return (
    <Panel title="Needs attention">
      <ul class="problems">
        {problems.map(({ view, name = null, subject, trouble }) => (
          <li key={subject}>
            <a href={hrefWith({ view, name })}>{subject}</a> {trouble}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function Overview({ status }: { status: Status }): JSX.Element {
  const streams = visibleStreams(status);

  return (
    <>
      <Tiles status={status} />
      <Problems status={status} />
      <Arrivals status={status} isHalf />
      <Panel
        title="Streams"
        source={status.streams}
        empty={streams.length === 0 && NO_STREAMS}
        isHalf
      >
        <Listing rows={streams} fields={streamFields(status)} />
      </Panel>
      {address()
        .getAll("pin")
        .map((name) => (
          <Result key={name} name={name} isPinned />
        ))}
    </>
  );
}
