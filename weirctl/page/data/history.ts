// The last few minutes of a view's rows, from which rates and their charts are made.

import { useRef } from "preact/hooks";
import { type PolledRows, useRows } from "./poll";

const KEPT_SAMPLES = 300;

/** Batches make one second's rate jump about, so rates span this many samples. */
const SMOOTHING = 5;

export interface Named {
  name: string;
}

interface Sample<Row> {
  atMs: number;
  epochSeconds: number;
  rows: Map<string, Row>;
}

export interface History<Row> extends PolledRows<Row> {
  samples: Sample<Row>[];
}

/** A figure made from a row as it is, and as it was some seconds before */
export type Measure<Row> = (now: Row, before: Row, seconds: number) => number | null;

export function useHistory<Row extends Named>(query: string): History<Row> {
  const polled = useRows<Row>(query);
  const samples = useRef<Sample<Row>[]>([]);

  if (polled.answer && polled.answer.at !== samples.current.at(-1)?.atMs) {
    const rows = new Map(polled.rows.map((row) => [row.name, row]));

    samples.current = [
      ...samples.current.slice(1 - KEPT_SAMPLES),
      { atMs: polled.answer.at, epochSeconds: Date.now() / 1000, rows },
    ];
  }
  return { ...polled, samples: samples.current };
}

/** A counter that has gone back was reset, and has no rate.  Nor has one that is unknown. */
export function rateOf<Row>(counter: (row: Row) => number | null): Measure<Row> {
  return (now, before, seconds) => {
    const [last, first] = [counter(now), counter(before)];

    if (last === null || first === null || last < first || seconds <= 0) return null;
    return (last - first) / seconds;
  };
}

function measureAt<Row>(
  { samples }: History<Row>,
  index: number,
  name: string,
  measure: Measure<Row>,
): number | null {
  const last = samples[index];
  const first = samples
    .slice(Math.max(0, index - SMOOTHING), index + 1)
    .find((sample) => sample.rows.has(name));
  const now = last?.rows.get(name);
  const before = first?.rows.get(name);

  if (!last || !first || !now || !before) return null;
  return measure(now, before, (last.atMs - first.atMs) / 1000);
}

export function latest<Row>(
  history: History<Row>,
  name: string,
  measure: Measure<Row>,
): number | null {
  return measureAt(history, history.samples.length - 1, name, measure);
}

export function course<Row>(
  history: History<Row>,
  name: string,
  measure: Measure<Row>,
): (number | null)[] {
  return history.samples.map((_, index) => measureAt(history, index, name, measure));
}

export function sum<Item>(items: Item[], value: (item: Item) => number | null): number {
  return items.reduce((total, item) => total + (value(item) ?? 0), 0);
}
