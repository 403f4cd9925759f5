// What weir has learnt of a stream's rows, or of a statement's parameters.

import type { JSX } from "preact";
import { address, go } from "../address";
import { useRows } from "../data/poll";
import { count, duration, percent, short } from "../format";
import { Bars } from "../parts/bars";
import { LineChart } from "../parts/line_chart";
import { Panel } from "../parts/panel";

/** Each reading makes the server fit the models of every source. */
const POLL_MS = 60_000;
const MAX_KEYS = 8;

type Points = [x: number | string, y: number][];

interface Model {
  source: string;
  kind: string;
  attribute: string | null;
  model: "kernel" | "wavelet" | "keys" | "gaps" | "cycle";
  rows: number;
  null_fraction: number | null;
  distinct_values: number | null;
  drift: number | null;
  points: Points | null;
}

const pointsOf = (models: Model[], wanted: Model["model"]): Points =>
  models.find(({ model }) => model === wanted)?.points ?? [];

function summary(model: Model): string {
  const facts = [
    `From a sample of ${count(model.rows)} rows`,
    model.distinct_values && `about ${count(model.distinct_values)} distinct values`,
    model.null_fraction && `${percent(model.null_fraction)} null`,
    model.drift !== null && `drift ${percent(model.drift)}`,
  ];

  return facts.filter(Boolean).join("; ");
}

function Shares({ title, points }: { title: string; points: Points }): JSX.Element | null {
  if (points.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <Bars
        bars={points.map(([x, value]) => ({ label: String(x), value }))}
        format={percent}
        full={1}
      />
    </>
  );
}

function Arrivals({ models }: { models: Model[] }): JSX.Element {
  const gaps = pointsOf(models, "gaps");
  const cycle = pointsOf(models, "cycle");

  return (
    <>
      <Shares
        title="Time from one row to the next"
        points={gaps.map(([seconds, share]) => [
          `about ${duration(Number(seconds) * 1000)}`,
          share,
        ])}
      />
      {cycle.length > 0 && <h3>Arrivals a second, by the hour of the day in UTC</h3>}
      <Bars bars={cycle.map(([hour, value]) => ({ label: `${hour}:00`, value }))} />
    </>
  );
}

function Values({ attribute, models }: { attribute: string; models: Model[] }): JSX.Element {
  const curves = models.filter(({ model }) => model === "kernel" || model === "wavelet");
  const keys = pointsOf(models, "keys").slice(0, MAX_KEYS);

  return (
    <>
      {curves.length > 0 && <h3>How its values are distributed, by two estimates</h3>}
      {curves.length > 0 && (
        <LineChart
          xs={pointsOf(models, "kernel").map(([x]) => Number(x))}
          xTitle={attribute}
          lines={curves.map(({ model }) => ({
            label: model,
            values: pointsOf(models, model).map(([, y]) => y),
          }))}
          format={(y) => (y && y < 0.001 ? y.toExponential(1) : short(y))}
        />
      )}
      <Shares title="Commonest values" points={keys} />
      {curves.length + keys.length === 0 && <p class="notice">No value is common.</p>}
    </>
  );
}

function Plots({ models }: { models: Model[] }): JSX.Element {
  const firsts = models.filter((model, i) => model.attribute !== models[i - 1]?.attribute);

  return (
    <>
      {firsts.map((first) => {
        const { attribute } = first;
        const own = models.filter((model) => model.attribute === attribute);
        const noun = first.kind === "stream" ? "Column" : "Parameter";

        return (
          <Panel
            key={attribute}
            title={attribute ? `${noun} ${attribute}` : "Arrivals"}
            about={summary(first)}
            isHalf
          >
            {attribute ? <Values attribute={attribute} models={own} /> : <Arrivals models={own} />}
          </Panel>
        );
      })}
    </>
  );
}

export function Models(): JSX.Element {
  const models = useRows<Model>("models", [address().get("name") ?? ""], POLL_MS);
  const chosen = models.rows.filter((model) => model.points !== null);
  const sources = new Map(models.rows.map(({ source, kind }) => [source, kind]));

  return (
    <>
      <Panel
        title="Source models"
        about="What weir has learnt from a sample of each stream's rows and each statement's parameters. The optimizer tries plans on rows made up from it, and tries again at 25% drift: how far the data has moved since."
        source={models}
        empty={sources.size === 0 && "There is none yet that this role may see."}
      >
        <label class="controls">
          Show the models of
          <select
            value={chosen[0]?.source}
            onChange={(event) => go({ name: event.currentTarget.value })}
          >
            {[...sources].map(([source, kind]) => (
              <option key={source} value={source}>
                {kind === "stream" ? "stream" : "the parameters of"} {source}
              </option>
            ))}
          </select>
        </label>
      </Panel>
      <Plots models={chosen} />
    </>
  );
}
