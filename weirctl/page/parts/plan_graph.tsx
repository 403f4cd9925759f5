// A running plan as a tree of operators.  Asking for it is what makes the server measure it.

import type { JSX } from "preact";
import { sum } from "../data/history";
import { meaningOf } from "../data/operators";
import { useRows } from "../data/poll";
import { bytes, count, duration, percent } from "../format";
import { Panel } from "./panel";

interface Operator {
  node: number;
  parent: number | null;
  operator: string;
  rows_in: number | null;
  rows_out: number | null;
  rows_per_second: number | null;
  selectivity: number | null;
  time_ms: number | null;
  memory_bytes: number | null;
  seconds: number;
}

function Figures({ of, totalMs }: { of: Operator; totalMs: number }): JSX.Element {
  const share = totalMs > 0 ? (of.time_ms ?? 0) / totalMs : 0;
  const figures = [
    ["rows in", count(of.rows_in)],
    ["rows out", count(of.rows_out)],
    ["selectivity", count(of.selectivity)],
    ["memory", bytes(of.memory_bytes)],
    ["time", duration(of.time_ms)],
  ];

  return (
    <div class="operator">
      <div>
        <strong>{of.operator}</strong>
        <meter value={share} title={`${percent(share)} of the plan's time`} />
      </div>
      <p>{meaningOf(of.operator)}</p>
      <dl>
        {figures.map(([title, figure]) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

function Inputs({ plan, parent }: { plan: Operator[]; parent: number | null }): JSX.Element | null {
  const inputs = plan.filter((operator) => operator.parent === parent);
  const totalMs = sum(plan, (operator) => operator.time_ms);

  if (inputs.length === 0) return null;
  return (
    <ul>
      {inputs.map((operator) => (
        <li key={operator.node}>
          <span class="edge">↑ {count(operator.rows_per_second)} rows/s</span>
          <Figures of={operator} totalMs={totalMs} />
          <Inputs plan={plan} parent={operator.node} />
        </li>
      ))}
    </ul>
  );
}

export function PlanGraph({ name }: { name: string }): JSX.Element {
  const plan = useRows<Operator>("plan", [name]);
  const seconds = Math.round(plan.rows[0]?.seconds ?? 0);

  return (
    <Panel
      title={`Plan of ${name}`}
      about={
        plan.answer &&
        `Rows flow upwards. The figures are for the ${seconds} s that the plan has been watched. Selectivity is rows out for each row in, and a bar is an operator's share of the time.`
      }
      source={plan}
      empty={plan.rows.length === 0 && "It has no running plan."}
    >
      <div class="scroller plan">
        <Inputs plan={plan.rows} parent={null} />
      </div>
    </Panel>
  );
}
