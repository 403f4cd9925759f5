// The SQL of a statement or of a continuous query.

import type { JSX } from "preact";
import { useRows } from "../data/poll";
import { SLOW_POLL_MS } from "../data/status";
import { Panel } from "./panel";

export function SqlPanel({
  query,
  name,
  isHalf,
}: {
  query: string;
  name: string;
  isHalf?: boolean;
}): JSX.Element {
  const source = useRows<{ sql: string | null }>(query, [name], SLOW_POLL_MS);
  const sql = source.rows[0]?.sql;

  return (
    <Panel
      title={`SQL of ${name}`}
      source={source}
      empty={!sql && "Only its owner and members of pg_read_all_stats may see it."}
      isHalf={isHalf}
    >
      <pre>{sql?.trim()}</pre>
    </Panel>
  );
}
