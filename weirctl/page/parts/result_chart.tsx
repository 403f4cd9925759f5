// Any rows as lines, bars or a heat map.

import type { JSX } from "preact";
import { type Answer, type Cell, isInteger, isTime } from "../data/api";
import { type Choice, inOrder, NO_COLUMN, position, sums } from "../data/chart_choice";
import { sum } from "../data/history";
import { Bars } from "./bars";
import { HeatMap, MAX_SIDE } from "./heat_map";
import { LineChart, MAX_LINES } from "./line_chart";

interface Props {
  answer: Answer;
  choice: Choice;
}

const labelOf = (cell: Cell): string => cell ?? "null";
const nameOf = (answer: Answer, column: number): string => answer.columns[column]?.[0] ?? "rows";
const typeOf = (answer: Answer, column: number): number => answer.columns[column]?.[1] ?? 0;
const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** Whole numbers keep their distances, so that a map with empty stretches keeps its shape. */
function steps(cells: Cell[], oid: number): Cell[] {
  const present = inOrder(cells, oid);
  const numbers = present.map((cell) => position(cell, oid));
  const [first = 0, last = 0] = [numbers[0], numbers.at(-1)];

  if (!isInteger(oid) || !numbers.every(Number.isSafeInteger)) return present;
  const step = numbers.reduce((common, number) => gcd(common, number - first), 0) || 1;
  const length = (last - first) / step + 1;

  return length > MAX_SIDE ? present : Array.from({ length }, (_, i) => String(first + i * step));
}

function ResultLines({ answer, choice }: Props): JSX.Element {
  const oid = typeOf(answer, choice.x);
  const byX = sums(answer, choice);
  const xs = inOrder(byX.keys(), oid).filter((cell) => Number.isFinite(position(cell, oid)));
  const kinds = inOrder(
    [...byX.values()].flatMap((byY) => [...byY.keys()]),
    typeOf(answer, choice.y),
  );

  if (xs.length === 0) return <p class="notice">Lines need a time or a number to go along.</p>;
  return (
    <>
      <LineChart
        xs={xs.map((cell) => position(cell, oid))}
        xTitle={isTime(oid) ? undefined : nameOf(answer, choice.x)}
        lines={kinds.slice(0, MAX_LINES).map((kind) => ({
          label: choice.y === NO_COLUMN ? nameOf(answer, choice.value) : labelOf(kind),
          values: xs.map((cell) => byX.get(cell)?.get(kind) ?? null),
        }))}
      />
      {kinds.length > MAX_LINES && (
        <p class="about">
          The first {MAX_LINES} of {kinds.length} lines are drawn.
        </p>
      )}
    </>
  );
}

function ResultBars({ answer, choice }: Props): JSX.Element {
  const byX = sums(answer, choice);
  const bars = inOrder(byX.keys(), typeOf(answer, choice.x)).map((cell) => ({
    label: labelOf(cell),
    value: sum([...(byX.get(cell)?.values() ?? [])], (value) => value),
  }));

  return (
    <>
      <p class="about">
        {nameOf(answer, choice.value)} by {nameOf(answer, choice.x)}
      </p>
      <Bars bars={bars} />
    </>
  );
}

function ResultHeat({ answer, choice }: Props): JSX.Element {
  const byX = sums(answer, choice);
  const along = (column: number): Cell[] =>
    steps(
      answer.rows.map((row) => row[column] ?? null),
      typeOf(answer, column),
    );
  const [xs, ys] = [along(choice.x), along(choice.y)];

  if (Math.max(xs.length, ys.length) > MAX_SIDE)
    return <p class="notice">A heat map takes at most {MAX_SIDE} values on each side.</p>;
  return (
    <HeatMap
      across={{ title: nameOf(answer, choice.x), labels: xs.map(labelOf) }}
      up={{ title: nameOf(answer, choice.y), labels: ys.map(labelOf) }}
      title={nameOf(answer, choice.value)}
      valueAt={(x, y) => byX.get(xs[x] ?? null)?.get(ys[y] ?? null)}
    />
  );
}

export function ResultChart(props: Props): JSX.Element {
  if (props.choice.form === "line") return <ResultLines {...props} />;
  return props.choice.form === "heat" ? <ResultHeat {...props} /> : <ResultBars {...props} />;
}
