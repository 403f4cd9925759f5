// What weir has learnt of a stream's rows, or of a statement's parameters.

import type { JSX } from "preact";
import { address, go } from "../address";
import { useRows } from "../data/poll";
import { SLOW_POLL_MS } from "../data/status";
import { count, duration, percent, short } from "../format";
import { Bars } from "../parts/bars";
import { LineChart } from "../parts/line_chart";
import { Panel } from "../parts/panel";

const MAX_KEYS = 12;

interface Source {
  source: string;
  kind: string;
  drift: number | null;
}

interface Model {
  attribute: string | null;
  model: "kernel" | "wavelet" | "keys" | "gaps" | "cycle";
  rows: number;
  null_fraction: number | null;
  distinct_values: number | null;
  drift: number | null;
  points: [number | string, number][] | null;
}

function titleOf({ attribute, model }: Model): string {
  if (model === "gaps") return "Time between arrivals";
  if (model === "cycle") return "Arrivals a second, by the hour";
  return model === "keys"
    ? `${attribute}: commonest values`
    : `${attribute}: ${model} estimate of density`;
}

function summary(model: Model): string {
  const facts = [
    `From ${count(model.rows)} rows`,
    model.distinct_values && `about ${count(model.distinct_values)} distinct`,
    model.null_fraction && `${percent(model.null_fraction)} null`,
    model.drift !== null && `drift ${percent(model.drift)}`,
  ];

  return facts.filter(Boolean).join(", ");
}

function Plot({ model: { model, attribute, points: given } }: { model: Model }): JSX.Element {
  const points = given ?? [];

  if (model === "keys" || model === "gaps") {
    const shown =
      model === "keys" ? points.slice(0, MAX_KEYS) : points.filter(([, share]) => share > 0);
    const label = (x: number | string): string =>
      model === "keys" ? String(x) : duration(Number(x) * 1000);

    return <Bars bars={shown.map(([x, value]) => ({ label: label(x), value }))} format={percent} />;
  }
  return (
    <LineChart
      xs={points.map(([x]) => Number(x))}
      xTitle={attribute ?? "hour"}
      lines={[
        {
          label: model === "cycle" ? "arrivals a second" : "density",
          values: points.map(([, y]) => y),
        },
      ]}
      format={(y) => (y && y < 0.001 ? y.toExponential(1) : short(y))}
    />
  );
}

function Plots({ source }: { source: string }): JSX.Element {
  const models = useRows<Model>("models", [source], SLOW_POLL_MS);

  if (!models.answer) return <Panel title={source} source={models} />;
  return (
    <>
      {models.rows.map((model) => (
        <Panel
          key={titleOf(model)}
          title={titleOf(model)}
          about={summary(model)}
          empty={!model.points?.length && "There is nothing to draw yet."}
          isHalf
        >
          <Plot model={model} />
        </Panel>
      ))}
    </>
  );
}

export function Models(): JSX.Element {
  const sources = useRows<Source>("sources", [], SLOW_POLL_MS);
  const chosen =
    sources.rows.find((row) => row.source === address().get("name")) ?? sources.rows[0];

  return (
    <>
      <Panel
        title="Source models"
        about="The optimizer tries plans on rows that it draws from these. Drift is how far the data has lately moved from its model."
        source={sources}
        empty={!chosen && "There is none yet that this role may see."}
      >
        <label class="controls">
          Show the models of
          <select
            value={chosen?.source}
            onChange={(event) => go({ name: event.currentTarget.value })}
          >
            {sources.rows.map(({ source, kind }) => (
              <option key={source} value={source}>
                {kind === "stream" ? "stream" : "the parameters of"} {source}
              </option>
            ))}
          </select>
        </label>
      </Panel>
      {chosen && <Plots source={chosen.source} />}
    </>
  );
}
