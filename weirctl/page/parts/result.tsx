// The rows of a table, a view or a stream, kept fresh, as a table or a chart.

import type { JSX } from "preact";
import { address, go, hrefWith } from "../address";
import { type Answer, type Column, isNumber } from "../data/api";
import {
  type Choice,
  defaultChoice,
  FORMS,
  type Form,
  NO_COLUMN,
  readChoice,
  writeChoice,
} from "../data/chart_choice";
import { useAnswer } from "../data/poll";
import { count } from "../format";
import { Panel } from "./panel";
import { ResultChart } from "./result_chart";

/** As in result.sql */
const MAX_ROWS = 1000;

const FORM_TITLES: Record<Form, string> = {
  table: "Table",
  line: "Lines",
  bars: "Bars",
  heat: "Heat map",
};

type Role = "x" | "y" | "value";

const ROLE_TITLES: Record<Form, [Role, string][]> = {
  table: [],
  line: [
    ["value", "Sum of"],
    ["x", "along"],
    ["y", "a line for each"],
  ],
  bars: [
    ["value", "Sum of"],
    ["x", "by"],
  ],
  heat: [
    ["value", "Sum of"],
    ["x", "across"],
    ["y", "up"],
  ],
};

/** A column's name, after "+" or "-" */
const sortOf = (name: string): string => address().get(`sort:${name}`) ?? "";

function Rows({ name, answer }: { name: string; answer: Answer }): JSX.Element {
  const sort = sortOf(name);
  const aligns = answer.columns.map(([, oid]) => (isNumber(oid) ? "number" : ""));

  return (
    <div class="scroller tall">
      <table>
        <thead>
          <tr>
            {answer.columns.map(([column], i) => (
              <th key={column} class={aligns[i]}>
                <a
                  href={hrefWith({
                    [`sort:${name}`]: (sort === `-${column}` ? "+" : "-") + column,
                  })}
                >
                  {column}
                  {sort.slice(1) === column && (sort[0] === "-" ? " ↓" : " ↑")}
                </a>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {answer.rows.map((row, number) => (
            <tr key={number}>
              {row.map((cell, i) => (
                <td key={i} class={aligns[i]}>
                  {cell ?? <i class="null">null</i>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Axes({
  name,
  columns,
  choice,
}: {
  name: string;
  columns: Column[];
  choice: Choice;
}): JSX.Element {
  const choose = (role: Role, column: string): void =>
    go({ [`as:${name}`]: writeChoice({ ...choice, [role]: Number(column) }) });

  return (
    <div class="controls">
      {ROLE_TITLES[choice.form].map(([role, title]) => (
        <label key={role}>
          {title}
          <select
            value={choice[role]}
            onChange={(event) => choose(role, event.currentTarget.value)}
          >
            {role === "value" && <option value={NO_COLUMN}>(1 for each row)</option>}
            {role === "y" && choice.form === "line" && (
              <option value={NO_COLUMN}>(one line)</option>
            )}
            {columns.map(
              ([column, oid], i) =>
                (role !== "value" || isNumber(oid)) && (
                  <option key={column} value={i}>
                    {column}
                  </option>
                ),
            )}
          </select>
        </label>
      ))}
    </div>
  );
}

function Tools({ name, choice }: { name: string; choice: Choice }): JSX.Element {
  const pins = address().getAll("pin");
  const isPinned = pins.includes(name);
  const pin = isPinned ? pins.filter((other) => other !== name) : [...pins, name];

  return (
    <div class="controls">
      <div class="switch">
        {FORMS.map((form) => (
          <a
            key={form}
            href={hrefWith({ [`as:${name}`]: form })}
            aria-current={form === choice.form}
          >
            {FORM_TITLES[form]}
          </a>
        ))}
      </div>
      <a href={hrefWith({ pin, [`as:${name}`]: writeChoice(choice) })}>
        {isPinned ? "Remove from the overview" : "Add to the overview"}
      </a>
    </div>
  );
}

export function Result({ name, isPinned }: { name: string; isPinned?: boolean }): JSX.Element {
  const sort = sortOf(name);
  const source = useAnswer("result", [name, sort.slice(1), String(sort[0] === "-")]);
  const { answer } = source;
  const columns = answer?.columns ?? [];
  const choice =
    readChoice(address().get(`as:${name}`), columns) ??
    defaultChoice(columns, isPinned ? undefined : "table");
  const change = (
    <a href={hrefWith({ view: "results", name, [`as:${name}`]: writeChoice(choice) })}>Change</a>
  );

  return (
    <Panel
      title={name}
      source={source}
      empty={answer?.rows.length === 0 && "It has no rows yet."}
      isHalf={isPinned}
      tools={isPinned ? change : <Tools name={name} choice={choice} />}
    >
      {!isPinned && choice.form !== "table" && (
        <Axes name={name} columns={columns} choice={choice} />
      )}
      {answer && choice.form === "table" && <Rows name={name} answer={answer} />}
      {answer && choice.form !== "table" && <ResultChart answer={answer} choice={choice} />}
      {answer?.rows.length === MAX_ROWS && (
        <p class="about">
          Only {count(MAX_ROWS)} rows are read: of a stream the newest, and otherwise the first in
          the table's sort order.
        </p>
      )}
    </Panel>
  );
}
