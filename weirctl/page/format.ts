// Figures as people read them.  What is unknown is a dash.

export type Format = (value: number | null) => string;

const known =
  (format: (value: number) => string): Format =>
  (value) =>
    value === null || !Number.isFinite(value) ? "–" : format(value);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

function inUnits(value: number, units: [name: string, size: number][]): string {
  const [name, size] = units.filter(([, least], i) => i === 0 || value >= least).at(-1) ?? ["", 1];

  return `${rough.format(value / size)} ${name}`;
}

export const count = known((value) => (Math.abs(value) < 100 ? rough : whole).format(value));
export const short = known((value) => compact.format(value));

/** Only all is 100%, and only nothing is 0%. */
export const percent = known((share) => {
  if (share > 0 && share < 0.001) return "< 0.1%";
  if (share < 1 && share > 0.999) return "> 99.9%";
  return `${rough.format(Math.round(share * 1000) / 10)}%`;
});

export const bytes = known((value) =>
  inUnits(value, [
    ["B", 1],
    ["kB", 2 ** 10],
    ["MB", 2 ** 20],
    ["GB", 2 ** 30],
    ["TB", 2 ** 40],
  ]),
);

export const duration = known((ms) =>
  inUnits(ms, [
    ["µs", 0.001],
    ["ms", 1],
    ["s", 1000],
    ["min", 60_000],
    ["h", 3_600_000],
    ["days", 86_400_000],
  ]),
);

export const moment = known((epochSeconds) => new Date(epochSeconds * 1000).toLocaleString("sv"));

export const age = known((seconds) =>
  seconds >= 0 ? `${duration(seconds * 1000)} ago` : `${duration(-seconds * 1000)} ahead`,
);
