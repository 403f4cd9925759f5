// The frame of the page: its tabs, and the state of the connection.

import { type ComponentType, type JSX, render } from "preact";
import "uplot/dist/uPlot.min.css";
import { hrefWith, useAddress } from "./address";
import type { Failure } from "./data/api";
import { useOutage } from "./data/poll";
import { type Status, useStatus } from "./data/status";
import "./style.css";
import { Advice } from "./views/advice";
import { Memory } from "./views/memory";
import { Models } from "./views/models";
import { Optimizer } from "./views/optimizer";
import { Overview } from "./views/overview";
import { Queries } from "./views/queries";
import { Results } from "./views/results";
import { Statements } from "./views/statements";
import { Streams } from "./views/streams";

const VIEWS: [key: string, title: string, ComponentType<{ status: Status }>][] = [
  ["overview", "Overview", Overview],
  ["streams", "Streams", Streams],
  ["queries", "Queries", Queries],
  ["statements", "Statements", Statements],
  ["results", "Results", Results],
  ["models", "Models", Models],
  ["optimizer", "Optimizer", Optimizer],
  ["memory", "Memory", Memory],
  ["advice", "Advice", Advice],
];

const OUTAGES = {
  server: "The database server cannot be reached. Trying again every second.",
  weirctl: "weirctl is not answering. Is it still running?",
  token: "weirctl was started again, with a new token. Open the address that it printed.",
};

function Outage({ failure }: { failure: Failure }): JSX.Element {
  return (
    <div class="outage" role="alert">
      <strong>{OUTAGES[failure.lost ?? "server"]}</strong> The figures below are old.
      <div>{failure.message}</div>
    </div>
  );
}

function App(): JSX.Element {
  const wanted = useAddress().get("view");
  const outage = useOutage();
  const status = useStatus();
  const server = status.server.rows[0];
  const [current, , View] = VIEWS.find(([key]) => key === wanted) ?? ["overview", "", Overview];

  return (
    <>
      <header>
        <h1>weir</h1>
        <nav>
          {VIEWS.map(([key, title]) => (
            <a key={key} href={hrefWith({ view: key, name: null })} aria-current={key === current}>
              {title}
            </a>
          ))}
        </nav>
        {server && (
          <p>
            {server.is_standby && "standby of "}database <b>{server.database}</b>, as{" "}
            <b>{server.role}</b>
          </p>
        )}
      </header>
      {outage && <Outage failure={outage} />}
      <main class={outage && "old"}>
        <View status={status} />
      </main>
    </>
  );
}

render(<App />, document.body);
