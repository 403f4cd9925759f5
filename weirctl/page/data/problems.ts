// What an operator should look at, in words.

import { count, percent } from "../format";
import { latest } from "./history";
import type { Consumer, Query, Statement, Status, Table, Worker } from "./status";
import { hitShare, readRate } from "./status";

const LOW_HIT_SHARE = 0.5;

/** A query is behind if each of its last samples has more seconds of work than this waiting. */
const BEHIND_SECONDS = 5;
const BEHIND_SAMPLES = 5;

export interface Problem {
  view: string;
  /** What the view should open, if it can */
  name?: string;
  subject: string;
  trouble: string;
}

function statementTrouble(status: Status, row: Statement): string | null {
  const share = latest(status.statements, row.name, hitShare);
  const before = status.statements.samples.at(-5)?.rows.get(row.name)?.fallback_reasons ?? {};
  const lately = Object.entries(row.fallback_reasons)
    .map(([reason, total]) => ({ reason, times: total - (before[reason] ?? 0) }))
    .sort((a, b) => b.times - a.times);

  if (row.state === "invalid" || row.state === "no_memory")
    return `is not in memory: ${row.reason ?? row.state}`;
  if (share !== null && share < LOW_HIT_SHARE && lately[0])
    return `falls back in ${percent(1 - share)} of calls, mostly because ${lately[0].reason}`;
  return null;
}

function queryTrouble(status: Status, row: Query): string | null {
  const recent = status.queries.samples.slice(-BEHIND_SAMPLES);
  const lags = recent.map((sample) => sample.rows.get(row.name)?.lag ?? 0);
  const pace = latest(status.queries, row.name, readRate);

  if (row.error !== null) return `was paused by an error: ${row.error}`;
  if (row.state !== "running") return `is ${row.state}, with ${count(row.lag)} rows waiting`;
  if (lags.length === BEHIND_SAMPLES && Math.min(...lags) > BEHIND_SECONDS * (pace ?? 0))
    return `is ${count(row.lag)} rows behind, and reads ${count(pace)} a second`;
  return null;
}

function among<Row>(
  rows: Row[],
  judge: (row: Row) => Omit<Problem, "trouble">,
  trouble: (row: Row) => string | null,
): Problem[] {
  return rows.flatMap((row) => {
    const found = trouble(row);

    return found === null ? [] : [{ ...judge(row), trouble: found }];
  });
}

export function findProblems(
  status: Status,
  consumers: Consumer[],
  tables: Table[],
  workers: Worker[],
): Problem[] {
  return [
    ...among(
      status.queries.rows,
      ({ name }) => ({ view: "queries", name, subject: `Query ${name}` }),
      (row) => queryTrouble(status, row),
    ),
    ...among(
      status.statements.rows,
      ({ name }) => ({ view: "statements", name, subject: `Statement ${name}` }),
      (row) => statementTrouble(status, row),
    ),
    ...among(
      status.streams.rows,
      ({ name }) => ({ view: "streams", subject: `Stream ${name}` }),
      ({ error }) => error && `cannot take in its new rows: ${error}`,
    ),
    ...among(
      consumers,
      ({ name, stream }) => ({ view: "streams", subject: `Consumer ${name} of ${stream}` }),
      ({ state }) => (state === "lost" ? "has lost rows that it had not read" : null),
    ),
    ...among(
      tables,
      ({ name }) => ({ view: "memory", subject: `Table ${name}` }),
      ({ state, reason }) =>
        state === "invalid" || state === "no_memory"
          ? `is not in memory: ${reason ?? state}`
          : null,
    ),
    ...among(
      workers,
      ({ role }) => ({ view: "memory", subject: `The ${role}` }),
      ({ error }) => error && `has failed: ${error}`,
    ),
  ];
}
