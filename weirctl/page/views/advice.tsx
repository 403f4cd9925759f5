// The workload's statements by time, each with the call that would accelerate it.

import type { JSX } from "preact";
import { useRows } from "../data/poll";
import { bytes, count, duration, percent } from "../format";
import { Listing } from "../parts/listing";
import { Panel } from "../parts/panel";

const POLL_MS = 30_000;

interface Suggestion {
  query: string | null;
  calls: number;
  total_ms: number;
  share: number | null;
  stability: number | null;
  bytes_needed: number | null;
  can_accelerate: boolean;
  reason: string | null;
  call: string | null;
}

function Verdict({ of }: { of: Suggestion }): JSX.Element {
  return (
    <div class="verdict">
      <pre>{of.query}</pre>
      {of.reason && <span class="why">{of.reason}</span>}
      {of.can_accelerate && of.call && (
        <details>
          <summary class="good">It can be accelerated: show the call</summary>
          <pre>{of.call}</pre>
        </details>
      )}
    </div>
  );
}

export function Advice(): JSX.Element {
  const advice = useRows<Suggestion>("advice", [], POLL_MS);

  return (
    <Panel
      title="Advice"
      about="The statements that take the most time, as pg_stat_statements has them. This page changes nothing: run a call yourself."
      source={advice}
      empty={advice.rows.length === 0 && "No statement has been recorded yet."}
    >
      <Listing
        rows={advice.rows}
        fields={[
          { title: "Statement", cell: (row) => <Verdict of={row} /> },
          { title: "Share of time", cell: (row) => percent(row.share) },
          { title: "Time", cell: (row) => duration(row.total_ms) },
          { title: "Calls", cell: (row) => count(row.calls) },
          {
            title: "Stability",
            meaning: "How seldom its tables are written",
            cell: (row) => percent(row.stability),
          },
          { title: "Memory needed", cell: (row) => bytes(row.bytes_needed) },
        ]}
      />
    </Panel>
  );
}
