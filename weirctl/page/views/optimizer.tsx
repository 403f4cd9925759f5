// The optimizer's latest decisions, each with the plans that it tried.

import type { JSX } from "preact";
import { useRows } from "../data/poll";
import { SLOW_POLL_MS } from "../data/status";
import { bytes, count, moment } from "../format";
import { type Field, Listing, State } from "../parts/listing";
import { Panel } from "../parts/panel";

interface Candidate {
  decision: number;
  name: string;
  decided_at: number;
  cause: string;
  outcome: string;
  candidate: number;
  plan: string | null;
  was_running: boolean;
  chosen: boolean;
  rows_per_second: number | null;
  speedup: number | null;
  memory_bytes: number | null;
  error: string | null;
}

const OUTCOMES: Record<string, string> = {
  migrated: "moved to a better plan",
  kept: "kept its plan",
  failed: "could not be optimized",
};

const CAUSES: Record<string, string> = {
  request: "when weir.optimize asked",
  declaration: "because it was new",
  drift: "because its data had changed",
};

/** A plan is named by the groups of rules in which it departs from the planner's own. */
const DEPARTURES: Record<string, string> = {
  default: "the planner's own plan",
  join: "another order of joins",
  precompute: "other work done in advance",
  layout: "another layout in memory",
  filters: "another order of filters",
  key: "another key to split by",
  heavy: "common keys spread over the workers",
  placement: "rows divided among workers by position, not by key",
  workers: "one worker only",
  batch: "another size of batch",
};

function Plan({ of: { plan, was_running, chosen } }: { of: Candidate }): JSX.Element {
  const groups = new Set(plan?.match(/[a-z]+/g));
  const standing = [was_running && "was running", chosen && "chosen"].filter(Boolean);

  return (
    <>
      {[...groups].map((group) => DEPARTURES[group] ?? group).join(", ")}{" "}
      <b>{standing.join(", ")}</b>
      <code class="why">{plan}</code>
    </>
  );
}

function candidateFields(fastest: number): Field<Candidate>[] {
  return [
    { title: "Candidate", cell: (row) => <Plan of={row} /> },
    {
      title: "Speed",
      isText: true,
      cell: (row) =>
        row.error ? (
          <State state="failed" why={row.error} />
        ) : (
          <meter value={row.rows_per_second ?? 0} max={fastest} />
        ),
    },
    { title: "Rows/s, simulated", cell: (row) => count(row.rows_per_second) },
    {
      title: "Speed-up",
      cell: ({ speedup }) => (speedup === null ? "–" : `${count(speedup)}×`),
    },
    { title: "Memory", cell: (row) => bytes(row.memory_bytes) },
  ];
}

function Decision({
  first,
  candidates,
}: {
  first: Candidate;
  candidates: Candidate[];
}): JSX.Element {
  const fastest = Math.max(...candidates.map((row) => row.rows_per_second ?? 0));

  return (
    <Panel
      title={`${first.name} ${OUTCOMES[first.outcome] ?? first.outcome}`}
      about={`${moment(first.decided_at)}, ${CAUSES[first.cause] ?? first.cause}`}
    >
      <Listing rows={candidates} fields={candidateFields(fastest)} isChosen={(row) => row.chosen} />
    </Panel>
  );
}

export function Optimizer(): JSX.Element {
  const source = useRows<Candidate>("decisions", [], SLOW_POLL_MS);
  const firsts = source.rows.filter((row, i) => row.decision !== source.rows[i - 1]?.decision);

  return (
    <>
      <Panel
        title="The optimizer's latest decisions"
        about="weir times other plans on simulated rows. It moves to one only if that is 1.25 times as fast in each of three more trials. To choose one yourself, give weir.migrate the name in small print."
        source={source}
        empty={
          firsts.length === 0 &&
          "There is none that this role may see. weir.optimize(name) asks for one."
        }
      />
      {firsts.map((first) => (
        <Decision
          key={first.decision}
          first={first}
          candidates={source.rows.filter((row) => row.decision === first.decision)}
        />
      ))}
    </>
  );
}
