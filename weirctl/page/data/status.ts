// What is polled whichever view is on screen, so that each has its history when it is opened.

import { type History, type Measure, rateOf, useHistory } from "./history";
import { type PolledRows, useRows } from "./poll";

export interface Server {
  database: string;
  role: string;
  is_standby: boolean;
  total_bytes: number;
  used_bytes: number;
}

/** While another session has locked a stream, its counts are null, as are its readers'. */
export interface Stream {
  name: string;
  rows: number | null;
  pending_rows: number | null;
  arrived: number | null;
  watermark_age: number | null;
  bytes: number | null;
  memory_bytes: number;
  retention_ms: number | null;
  error: string | null;
  is_internal: boolean;
}

export interface Statement {
  name: string;
  state: string;
  reason: string | null;
  hits: number;
  fallbacks: number;
  fallback_reasons: Record<string, number>;
  timed_hits: number;
  mean_ms: number | null;
  time_histogram: number[];
  bytes: number;
}

export interface Query {
  name: string;
  state: string;
  error: string | null;
  lag: number | null;
  watermark_age: number | null;
  rows_in: number;
  rows_out: number;
  memory_bytes: number;
  workers: number;
}

export interface Consumer {
  stream: string;
  name: string;
  state: string | null;
  position: number | null;
  lag: number | null;
}

export interface Table {
  name: string;
  state: string;
  reason: string | null;
  rows: number | null;
  bytes: number;
}

export interface Worker {
  pid: number | null;
  role: string;
  age: number | null;
  error: string | null;
}

export interface Status {
  server: PolledRows<Server>;
  streams: History<Stream>;
  statements: History<Statement>;
  queries: History<Query>;
}

export const SLOW_POLL_MS = 5000;

export function useStatus(): Status {
  return {
    server: useRows<Server>("server"),
    streams: useHistory<Stream>("streams"),
    statements: useHistory<Statement>("statements"),
    queries: useHistory<Query>("queries"),
  };
}

export const visibleStreams = (status: Status): Stream[] =>
  status.streams.rows.filter((stream) => !stream.is_internal);

export const isResult = (status: Status, stream: Stream): boolean =>
  status.queries.rows.some((query) => query.name === stream.name);

export const arrivalRate: Measure<Stream> = rateOf((stream) => stream.arrived);
export const readRate: Measure<Query> = rateOf((query) => query.rows_in);
export const hitsRate: Measure<Statement> = rateOf((statement) => statement.hits);
export const callRate: Measure<Statement> = rateOf((row) => row.hits + row.fallbacks);

export const hitShare: Measure<Statement> = (...span) => {
  const calls = callRate(...span);
  const hits = hitsRate(...span);

  return calls && hits !== null ? hits / calls : null;
};

export const meanLatency: Measure<Statement> = (now, before) => {
  const totalMs = (row: Statement): number => (row.mean_ms ?? 0) * row.timed_hits;
  const timed = now.timed_hits - before.timed_hits;

  return timed > 0 ? Math.max(0, totalMs(now) - totalMs(before)) / timed : null;
};

/** The upper edge, in milliseconds, of a class of time_histogram */
export const classLimitMs = (index: number): number => 2 ** index / 1000;

export function percentileLimitMs(statement: Statement, fraction: number): number | null {
  let seen = 0;

  for (const [index, count] of statement.time_histogram.entries()) {
    seen += count;
    if (seen > 0 && seen >= fraction * statement.timed_hits) return classLimitMs(index);
  }
  return null;
}
