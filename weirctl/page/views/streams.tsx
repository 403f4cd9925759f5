// Streams and their consumers.

import type { JSX } from "preact";
import { hrefWith } from "../address";
import { latest } from "../data/history";
import { useRows } from "../data/poll";
import type { Consumer, Status, Stream } from "../data/status";
import { arrivalRate, isResult, visibleStreams } from "../data/status";
import { age, bytes, count, duration } from "../format";
import { HistoryChart } from "../parts/line_chart";
import { type Field, Listing, State } from "../parts/listing";
import { Panel } from "../parts/panel";

export const NO_STREAMS = "There is no stream that this role may see.";

export function streamFields(status: Status): Field<Stream>[] {
  return [
    {
      title: "Stream",
      cell: ({ name, rows, error }) => (
        <>
          <a href={hrefWith({ view: "results", name })}>{name}</a>
          {rows === null && <span class="why">locked by another session</span>}
          {error && <span class="why bad">{error}</span>}
        </>
      ),
    },
    {
      title: "Written by",
      isText: true,
      cell: (row) => (isResult(status, row) ? "its query" : "clients"),
    },
    { title: "Rows/s", cell: ({ name }) => count(latest(status.streams, name, arrivalRate)) },
    { title: "Rows kept", cell: (row) => count(row.rows) },
    { title: "On disk", cell: (row) => bytes(row.bytes) },
  ];
}

export function Arrivals({ status, isHalf }: { status: Status; isHalf?: boolean }): JSX.Element {
  const streams = visibleStreams(status);

  return (
    <Panel
      title="Rows arriving each second"
      source={status.streams}
      empty={streams.length === 0 && NO_STREAMS}
      isHalf={isHalf}
    >
      <HistoryChart history={status.streams} rows={streams} measure={arrivalRate} />
    </Panel>
  );
}

function Consumers(): JSX.Element {
  const consumers = useRows<Consumer>("consumers");

  return (
    <Panel
      title="Consumers"
      source={consumers}
      empty={consumers.rows.length === 0 && "There are none. weir.create_consumer makes one."}
    >
      <Listing
        rows={consumers.rows}
        fields={[
          { title: "Consumer", cell: (row) => row.name },
          { title: "Stream", isText: true, cell: (row) => <span class="long">{row.stream}</span> },
          { title: "State", isText: true, cell: (row) => <State state={row.state ?? "locked"} /> },
          { title: "Next offset", cell: (row) => count(row.position) },
          { title: "Rows unread", cell: (row) => count(row.lag) },
        ]}
      />
    </Panel>
  );
}

export function Streams({ status }: { status: Status }): JSX.Element {
  const streams = visibleStreams(status);

  return (
    <>
      <Panel
        title="Streams"
        about="Pending rows are committed, but not yet passed on to consumers and continuous queries. Windows that end before the watermark are closed."
        source={status.streams}
        empty={streams.length === 0 && NO_STREAMS}
      >
        <Listing
          rows={streams}
          fields={[
            ...streamFields(status),
            { title: "Pending", cell: (row) => count(row.pending_rows) },
            { title: "Watermark", cell: (row) => age(row.watermark_age) },
            {
              title: "Retention",
              cell: (row) => (row.retention_ms ? duration(row.retention_ms) : "for ever"),
            },
          ]}
        />
      </Panel>
      <Arrivals status={status} />
      <Consumers />
    </>
  );
}
