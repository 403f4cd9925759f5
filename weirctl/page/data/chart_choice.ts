// How the rows of a result become a chart.

import { type Answer, type Cell, type Column, isInteger, isNumber, isTime } from "./api";

export const FORMS = ["table", "line", "bars", "heat"] as const;
export type Form = (typeof FORMS)[number];

/** Columns are numbered from 0.  "y" is a heat map's second axis, or what tells lines apart. */
export interface Choice {
  form: Form;
  x: number;
  y: number;
  value: number;
}

export const NO_COLUMN = -1;

export function defaultChoice(columns: Column[], wanted?: Form): Choice {
  const find = (test: (oid: number) => boolean, ...taken: number[]): number =>
    columns.findIndex(([, oid], i) => test(oid) && !taken.includes(i));
  const time = find(isTime);
  const label = find((oid) => !isNumber(oid) && !isTime(oid));
  const isGrid = columns.length > 2 && columns.slice(0, 2).every(([, oid]) => isInteger(oid));
  const form = wanted ?? (time >= 0 ? "line" : isGrid && label < 0 ? "heat" : "bars");
  const x = Math.max(0, form === "line" ? time : form === "bars" ? label : 0);
  const y = form === "heat" ? Math.min(1, columns.length - 1) : form === "line" ? label : NO_COLUMN;

  // What is measured usually comes after what it is grouped by.
  const after = columns.findIndex(([, oid], i) => isNumber(oid) && i > Math.max(x, y));
  const value = after >= 0 ? after : find(isNumber, x, y);

  return { form: value < 0 && !wanted ? "table" : form, x, y, value };
}

export const writeChoice = ({ form, x, y, value }: Choice): string => [form, x, y, value].join(".");

export function readChoice(text: string | null, columns: Column[]): Choice | undefined {
  const [name, ...numbers] = (text ?? "").split(".");
  const form = FORMS.find((known) => known === name);
  const [x, y, value] = numbers.map(Number).filter((i) => i === NO_COLUMN || i in columns);

  if (!form) return undefined;
  if (x === undefined || y === undefined || value === undefined)
    return defaultChoice(columns, form);
  return { form, x, y, value };
}

/** Seconds since 1970 for a time, or for the start of a window.  One without a zone is in UTC. */
function epochSeconds(text: string): number {
  const parts = /^[[(]?"?(\d{4}-\d\d-\d\d)(?: ([\d:.]+)([+-]\d\d)?(:\d\d)?)?/.exec(text);

  if (!parts) return Number.NaN;
  const [, day, time = "00:00", hours = "+00", minutes = ":00"] = parts;

  return Date.parse(`${day}T${time}${hours}${minutes}`) / 1000;
}

/** Not finite for what has no place on an axis */
export function position(cell: Cell, oid: number): number {
  if (cell === null) return Number.NaN;
  return isTime(oid) ? epochSeconds(cell) : Number(cell);
}

/** For each x, and in it for each y, the sum of the values of the rows that have them */
export function sums({ rows }: Answer, { x, y, value }: Choice): Map<Cell, Map<Cell, number>> {
  const byX = new Map<Cell, Map<Cell, number>>();

  for (const row of rows) {
    const [xCell, yCell] = [row[x] ?? null, row[y] ?? null];
    const amount = value === NO_COLUMN ? 1 : Number(row[value] ?? Number.NaN);
    const byY = byX.get(xCell) ?? new Map<Cell, number>();

    if (Number.isFinite(amount)) byX.set(xCell, byY.set(yCell, (byY.get(yCell) ?? 0) + amount));
  }
  return byX;
}

export function inOrder(cells: Iterable<Cell>, oid: number): Cell[] {
  return [...new Set(cells)].sort(
    (a, b) => position(a, oid) - position(b, oid) || String(a).localeCompare(String(b)),
  );
}
