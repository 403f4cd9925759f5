// Keeps answers fresh while a component is on screen, and knows whether the server is there.

import { useEffect, useMemo, useState } from "preact/hooks";
import { type Answer, ask, type Failure, type Outcome, records } from "./api";

/** A query rests this many times as long as it took, so none can keep the server busy. */
const REST_FACTOR = 50;
const RETRY_MS = 1000;
const RETRY_AFTER_TIMEOUT_MS = 5000 * REST_FACTOR;
const QUERY_CANCELED = "57014";

export interface Polled {
  /** The latest, which stays while the connection is lost */
  answer?: Answer;
  failure?: Failure;
  /** Until the next poll */
  restMs?: number;
}

export interface PolledRows<Row> extends Polled {
  rows: Row[];
}

let reportOutage: (outage: Failure | undefined) => void = () => {};

/** For one component only */
export function useOutage(): Failure | undefined {
  const [outage, setOutage] = useState<Failure>();

  reportOutage = setOutage;
  return outage;
}

function restAfter({ answer, failure }: Outcome, everyMs: number): number {
  if (answer) return Math.max(everyMs, answer.took * REST_FACTOR);
  return failure.sqlstate === QUERY_CANCELED ? RETRY_AFTER_TIMEOUT_MS : RETRY_MS;
}

function whenVisible(): Promise<unknown> {
  if (!document.hidden) return Promise.resolve();
  return new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
}

export function useAnswer(query: string, values: string[] = [], everyMs = 1000): Polled {
  const key = JSON.stringify([query, values]);
  const [state, setState] = useState<Polled & { key: string }>({ key });

  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;

    async function poll(): Promise<void> {
      await whenVisible();
      const outcome = await ask(query, values, stop.signal);

      if (stop.signal.aborted) return;
      const restMs = restAfter(outcome, everyMs);

      reportOutage(outcome.failure?.lost ? outcome.failure : undefined);
      if (!outcome.failure?.lost) setState({ ...outcome, restMs, key });
      timer = window.setTimeout(poll, restMs);
    }

    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, everyMs]);
  return state.key === key ? state : {};
}

export function useRows<Row>(query: string, values?: string[], everyMs?: number): PolledRows<Row> {
  const polled = useAnswer(query, values, everyMs);
  const rows = useMemo(() => (polled.answer ? records<Row>(polled.answer) : []), [polled.answer]);

  return { ...polled, rows };
}
