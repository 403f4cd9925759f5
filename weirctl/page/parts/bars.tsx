// Labelled horizontal bars, which grow from zero to either side.

import type { JSX } from "preact";
import { count, type Format } from "../format";

const MAX_BARS = 40;

export interface Bar {
  label: string;
  value: number;
}

interface Props {
  bars: Bar[];
  format?: Format;
  /** What fills the width, unless a bar is longer */
  full?: number;
}

export function Bars({ bars, format = count, full = 0 }: Props): JSX.Element {
  const sizes = bars.map((bar) => Math.abs(bar.value)).sort((a, b) => b - a);
  const least = sizes[MAX_BARS - 1] ?? 0;
  const shown = bars.filter((bar) => Math.abs(bar.value) >= least).slice(0, MAX_BARS);
  const low = Math.min(0, ...shown.map((bar) => bar.value));
  const span = Math.max(full, ...shown.map((bar) => bar.value)) - low || 1;
  const share = (length: number): string => `${(100 * length) / span}%`;

  return (
    <>
      <div class="bars">
        {shown.map(({ label, value }) => (
          <div class="bar" key={label}>
            <span>{label}</span>
            <span class="track">
              <i
                style={{
                  marginLeft: share(Math.min(value, 0) - low),
                  width: share(Math.abs(value)),
                }}
              />
            </span>
            <span class="number">{format(value)}</span>
          </div>
        ))}
      </div>
      {bars.length > shown.length && (
        <p class="about">
          The longest {MAX_BARS} of {count(bars.length)} bars are drawn.
        </p>
      )}
    </>
  );
}
