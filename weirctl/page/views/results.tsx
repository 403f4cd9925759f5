// Chooses a relation to look at.

import type { JSX } from "preact";
import { address, go } from "../address";
import { useRows } from "../data/poll";
import { SLOW_POLL_MS } from "../data/status";
import { Panel } from "../parts/panel";
import { Result } from "../parts/result";

const KINDS = {
  result: "Results of continuous queries",
  stream: "Streams",
  table: "Tables and views",
};

export function Results(): JSX.Element {
  const relations = useRows<{ name: string; kind: string }>("relations", [], SLOW_POLL_MS);
  const chosen = address().get("name");

  return (
    <>
      <Panel
        title="Results"
        about="Rows as they change, in a table or a chart, which you can add to the overview."
        source={relations}
        empty={relations.rows.length === 0 && "There is nothing that this role may read."}
      >
        <label class="controls">
          Show the rows of
          <select
            value={chosen ?? ""}
            onChange={(event) => go({ name: event.currentTarget.value })}
          >
            <option value="" disabled>
              a result, a stream or a table…
            </option>
            {Object.entries(KINDS).map(([kind, title]) => (
              <optgroup key={kind} label={title}>
                {relations.rows
                  .filter((relation) => relation.kind === kind)
                  .map(({ name }) => (
                    <option key={name} value={name}>
                      {name}
                    </option>
                  ))}
              </optgroup>
            ))}
          </select>
        </label>
      </Panel>
      {chosen && <Result key={chosen} name={chosen} />}
    </>
  );
}
