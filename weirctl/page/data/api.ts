// Asks weirctl to run one of the files in sql/.  src/answer.h has the format.

export type Cell = string | null;
export type Column = [name: string, typeOid: number];

export interface Answer {
  at: number;
  took: number;
  columns: Column[];
  rows: Cell[][];
}

export interface Failure {
  message: string;
  hint?: string | null;
  sqlstate?: string;
  /** What cannot be reached, if that is the trouble */
  lost?: "server" | "weirctl" | "token";
}

export type Outcome = { answer: Answer; failure?: never } | { answer?: never; failure: Failure };

export const Oid = {
  bool: 16,
  int8: 20,
  int2: 21,
  int4: 23,
  json: 114,
  float4: 700,
  float8: 701,
  date: 1082,
  timestamp: 1114,
  timestamptz: 1184,
  numeric: 1700,
  jsonb: 3802,
  tstzrange: 3910,
} as const;

const INTEGERS: number[] = [Oid.int2, Oid.int4, Oid.int8];
const FRACTIONS: number[] = [Oid.float4, Oid.float8, Oid.numeric];
const TIMES: number[] = [Oid.date, Oid.timestamp, Oid.timestamptz, Oid.tstzrange];

export const isInteger = (oid: number): boolean => INTEGERS.includes(oid);
export const isNumber = (oid: number): boolean => isInteger(oid) || FRACTIONS.includes(oid);
export const isTime = (oid: number): boolean => TIMES.includes(oid);

export async function ask(query: string, values: string[], signal: AbortSignal): Promise<Outcome> {
  const search = values.map((value) => `v=${encodeURIComponent(value)}`).join("&");

  try {
    const response = await fetch(`${query}.sql?${search}`, { signal });

    if (response.status === 403) return { failure: { message: "", lost: "token" } };
    if (!response.ok) return { failure: { message: `weirctl answered ${response.statusText}` } };
    const body = await response.json();

    if (!body.error) return { answer: body };
    return { failure: { ...body.error, lost: body.error.lost ? "server" : undefined } };
  } catch {
    return { failure: { message: "", lost: "weirctl" } };
  }
}

function decode(cell: Cell, oid: number): unknown {
  if (cell === null) return null;
  if (oid === Oid.bool) return cell === "t";
  if (oid === Oid.json || oid === Oid.jsonb) return JSON.parse(cell);
  return isNumber(oid) ? Number(cell) : cell;
}

/** Row must describe the columns of the query that was asked. */
export function records<Row>({ columns, rows }: Answer): Row[] {
  return rows.map(
    (row) =>
      Object.fromEntries(
        columns.map(([name, oid], i) => [name, decode(row[i] ?? null, oid)]),
      ) as Row,
  );
}
