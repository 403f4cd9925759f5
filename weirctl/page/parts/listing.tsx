// A table of things and their figures.  On a narrow screen each row becomes a card.

import type { ComponentChildren, JSX } from "preact";

export interface Field<Row> {
  title: string;
  /** Shown on pointing at the title */
  meaning?: string;
  isText?: boolean;
  cell: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  rows: Row[];
  fields: Field<Row>[];
  isChosen?: (row: Row) => boolean;
}

const GOOD_STATES = ["running", "ready", "active", "migrated"];
const BAD_STATES = ["paused", "invalid", "no_memory", "lost", "failed"];

export function State({ state, why }: { state: string; why?: string | null }): JSX.Element {
  const tone = GOOD_STATES.includes(state) ? "good" : BAD_STATES.includes(state) ? "bad" : "";

  return (
    <span>
      <span class={`state ${tone}`}>{state.replace("_", " ")}</span>
      {why && <span class={`why ${tone}`}>{why}</span>}
    </span>
  );
}

export function Listing<Row>({ rows, fields, isChosen }: Props<Row>): JSX.Element {
  const align = (field: Field<Row>, i: number): string => (field.isText || i === 0 ? "" : "number");

  return (
    <div class="scroller">
      <table class="listing">
        <thead>
          <tr>
            {fields.map((field, i) => (
              <th key={field.title} class={align(field, i)} title={field.meaning}>
                {field.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, number) => (
            <tr key={number} class={isChosen?.(row) ? "chosen" : ""}>
              {fields.map((field, i) => (
                <td key={field.title} class={align(field, i)} data-title={field.title}>
                  {field.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
