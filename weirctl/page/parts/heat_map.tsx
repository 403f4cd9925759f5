// A grid of cells, the darker the greater.

import type { JSX } from "preact";
import { count } from "../format";

export const MAX_SIDE = 60;

export interface Axis {
  title: string;
  labels: string[];
}

interface Props {
  across: Axis;
  up: Axis;
  title: string;
  valueAt: (column: number, row: number) => number | undefined;
}

/** The square root keeps small values apart beside a few great ones. */
function shade(share: number): string {
  const depth = Math.sqrt(share);

  return `hsl(${52 - 58 * depth} 88% ${88 - 54 * depth}%)`;
}

function Ends({ axis, direction }: { axis: Axis; direction: string }): JSX.Element {
  return (
    <div class={`ends ${direction}`}>
      <span>{axis.labels[0]}</span>
      <b>{axis.title}</b>
      <span>{axis.labels.at(-1)}</span>
    </div>
  );
}

export function HeatMap({ across, up, title, valueAt }: Props): JSX.Element {
  const cells = across.labels.flatMap((xLabel, x) =>
    up.labels.flatMap((yLabel, y) => {
      const value = valueAt(x, y);
      const place = `${across.title} ${xLabel}, ${up.title} ${yLabel}`;

      return value === undefined ? [] : [{ x, y: up.labels.length - 1 - y, value, place }];
    }),
  );
  const low = Math.min(0, ...cells.map((cell) => cell.value));
  const high = Math.max(0, ...cells.map((cell) => cell.value));
  const scale = [0, 0.05, 0.25, 0.5, 1].map((share) => `${shade(share)} ${100 * share}%`);

  return (
    <div class="heat">
      <Ends axis={up} direction="up" />
      <svg
        viewBox={`0 0 ${across.labels.length} ${up.labels.length}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title} by ${across.title} and ${up.title}`}
      >
        {cells.map(({ x, y, value, place }) => (
          <rect
            key={place}
            x={x}
            y={y}
            width="1"
            height="1"
            fill={shade((value - low) / (high - low || 1))}
          >
            <title>{`${place}: ${title} ${count(value)}`}</title>
          </rect>
        ))}
      </svg>
      <Ends axis={across} direction="across" />
      <div class="key">
        <b>{title}</b> {count(low)}
        <i style={{ background: `linear-gradient(to right, ${scale.join()})` }} /> {count(high)}
      </div>
    </div>
  );
}
