// Lines, drawn by uPlot.

import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { course, type History, latest, type Measure, type Named } from "../data/history";
import { count, type Format, moment, short } from "../format";

const COLOURS = [
  "#2a78c8",
  "#e07b1a",
  "#2e9e6b",
  "#c2478f",
  "#8466d4",
  "#8f8a2c",
  "#d1453b",
  "#1fa3b5",
];
const INK = "#808a96";
const RULE = "#808a9630";
const HEIGHT = 190;

export const MAX_LINES = COLOURS.length;

export interface Line {
  label: string;
  values: (number | null)[];
}

interface Props {
  xs: number[];
  lines: Line[];
  /** Without it, xs are seconds since 1970. */
  xTitle?: string;
  format?: Format;
}

function options({ lines, xTitle, format }: Props, width: number): uPlot.Options {
  const axis = { stroke: INK, grid: { stroke: RULE, width: 1 }, ticks: { show: false } };
  const clock = (seconds: number, step: number): string =>
    moment(seconds).slice(...(step < 3600 ? [11] : step < 86_400 ? [5, 16] : [0, 10]));

  return {
    width,
    height: HEIGHT,
    padding: [10, 32, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: !xTitle },
      y: { range: (_, min, max) => [Math.min(0, min * 1.1), max > 0 ? max * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 80,
        values: (_, ticks, _axis, _space, step) =>
          ticks.map((tick) => (xTitle ? short(tick) : clock(tick, step))),
      },
      { ...axis, size: 62, values: (_, ticks) => ticks.map(format ?? short) },
    ],
    series: [
      { label: xTitle ?? "Time", value: (_, x) => (xTitle ? count : moment)(x) },
      ...lines.map(
        ({ label }, i): uPlot.Series => ({
          label,
          stroke: COLOURS[i],
          fill: lines.length === 1 ? `${COLOURS[i]}22` : undefined,
          width: 2,
          points: { show: (plot) => plot.data[0].length < 3 },
          value: (_, y) => (format ?? count)(y),
        }),
      ),
    ],
    // With the pointer elsewhere, the legend gives the last values.
    hooks: { draw: [showLast], setCursor: [showLast] },
  };
}

function showLast(plot: uPlot): void {
  if (plot.cursor.idx == null && plot.data[0].length > 0)
    plot.setLegend({ idx: plot.data[0].length - 1 });
}

export function LineChart(props: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const shape = JSON.stringify([props.xTitle, props.lines.map((line) => line.label)]);

  useEffect(() => {
    const parent = box.current;

    if (!parent) return;
    const made = new uPlot(options(props, parent.clientWidth), undefined, parent);
    const sizes = new ResizeObserver(() =>
      made.setSize({ width: parent.clientWidth, height: HEIGHT }),
    );

    plot.current = made;
    sizes.observe(parent);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [shape]);
  useEffect(() => plot.current?.setData([props.xs, ...props.lines.map((line) => line.values)]));
  return <div class="chart" ref={box} />;
}

interface HistoryProps<Row> {
  history: History<Row>;
  rows: Row[];
  measure: Measure<Row>;
  format?: Format;
}

/** A line for each of the rows, or for those of them that measure the most now */
export function HistoryChart<Row extends Named>(props: HistoryProps<Row>): JSX.Element {
  const { history, rows, measure, format } = props;
  const names = rows
    .map(({ name }) => ({ name, size: latest(history, name, measure) ?? 0 }))
    .sort((a, b) => b.size - a.size)
    .slice(0, MAX_LINES)
    .map(({ name }) => name)
    .sort();

  return (
    <>
      <LineChart
        xs={history.samples.map((sample) => sample.epochSeconds)}
        lines={names.map((label) => ({ label, values: course(history, label, measure) }))}
        format={format}
      />
      {rows.length > MAX_LINES && <p class="about">The highest {MAX_LINES} are drawn.</p>}
    </>
  );
}
