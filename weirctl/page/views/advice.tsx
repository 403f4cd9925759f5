// The workload's statements by time, each with the call that would accelerate it.

import type { JSX } from "preact";
import { hrefWith } from "../address";
import { useRows } from "../data/poll";
import { bytes, count, duration, percent } from "../format";
import { Listing } from "../parts/listing";
import { Panel } from "../parts/panel";

const POLL_MS = 30_000;
const LOW_STABILITY = 0.9;

interface Suggestion {
  query: string | null;
  calls: number;
  total_ms: number;
  share: number | null;
  stability: number | null;
  bytes_needed: number | null;
  verified: boolean | null;
  declared_as: string | null;
  reason: string | null;
  call: string | null;
}

function Call({ of }: { of: Suggestion }): JSX.Element {
  return (
    <details>
      <summary class="good">It can be accelerated: show the call</summary>
      <pre>{of.call}</pre>
      {!of.verified && <span class="why">The call is a guess: check it with weir.match.</span>}
      {(of.stability ?? 1) < LOW_STABILITY && (
        <span class="why">Its tables have changed much lately: expect fallbacks.</span>
      )}
    </details>
  );
}

function Verdict({ of }: { of: Suggestion }): JSX.Element {
  return (
    <div class="verdict">
      <pre>{of.query}</pre>
      {of.declared_as !== null && (
        <a href={hrefWith({ view: "statements", name: of.declared_as })}>
          {of.call ? "It is much like the accelerated statement" : "Already accelerated, as"}{" "}
          {of.declared_as}
        </a>
      )}
      {of.declared_as === null && <span class="why">{of.reason}</span>}
      {of.call && <Call of={of} />}
    </div>
  );
}

export function Advice(): JSX.Element {
  const advice = useRows<Suggestion>("advice", [], POLL_MS);
  const possible = advice.rows.filter((row) => row.call !== null).length;
  const summary = advice.answer ? ` ${possible || "No"} more of them can be accelerated.` : "";

  return (
    <Panel
      title="Advice"
      about={`The statements that take the most time, as pg_stat_statements has them.${summary} This page changes nothing: run a call yourself.`}
      source={advice}
      empty={advice.rows.length === 0 && "No statement has been recorded yet."}
    >
      <Listing
        rows={advice.rows}
        fields={[
          { title: "Statement", cell: (row) => <Verdict of={row} /> },
          {
            title: "Share",
            meaning:
              "Of the time of finished top-level statements. Nested ones can add up to more.",
            cell: (row) => percent(row.share),
          },
          { title: "Time", cell: (row) => duration(row.total_ms) },
          { title: "Calls", cell: (row) => count(row.calls) },
          {
            title: "Stability",
            meaning: "100% if its tables do not change. Under 90%, expect fallbacks.",
            cell: (row) => percent(row.stability),
          },
          { title: "Memory needed", cell: (row) => bytes(row.bytes_needed) },
        ]}
      />
    </Panel>
  );
}
