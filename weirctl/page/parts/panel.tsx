// A titled box, which says in words why it has nothing to show.

import type { ComponentChildren, JSX } from "preact";
import type { Failure } from "../data/api";
import type { Polled } from "../data/poll";
import { duration } from "../format";

/** Slower refreshing than this is pointed out. */
const NOTABLE_REST_MS = 10_000;

const UNDEFINED_FUNCTION = "42883";
const UNDEFINED_TABLE = "42P01";
const INSUFFICIENT_PRIVILEGE = "42501";
const LOCK_NOT_AVAILABLE = "55P03";

interface Props {
  title: string;
  about?: string;
  source?: Polled;
  /** Shown in place of the children, if it is not false */
  empty?: string | false;
  isHalf?: boolean;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}

function explain({ sqlstate, message, hint }: Failure): string {
  switch (sqlstate) {
    case UNDEFINED_FUNCTION:
    case UNDEFINED_TABLE:
      return `This is not in the database: ${message}.`;
    case INSUFFICIENT_PRIVILEGE:
      return `This role may not see this: ${message}. ${hint ?? ""}`;
    case LOCK_NOT_AVAILABLE:
      return "Another session holds a lock that this needs. It will be shown once that is released.";
    default:
      return `This cannot be shown: ${message}. ${hint ?? ""}`;
  }
}

function body({ source, empty, children }: Props): ComponentChildren {
  if (source?.failure) return <p class="notice">{explain(source.failure)}</p>;
  if (source && !source.answer) return <p class="notice loading">Loading…</p>;
  return empty ? <p class="notice">{empty}</p> : children;
}

export function Panel(props: Props): JSX.Element {
  const restMs = props.source?.restMs ?? 0;

  return (
    <section class={props.isHalf ? "panel half" : "panel"} aria-label={props.title}>
      <div class="heading">
        <h2>{props.title}</h2>
        {props.tools}
      </div>
      {props.about && <p class="about">{props.about}</p>}
      {body(props)}
      {restMs > NOTABLE_REST_MS && <p class="about">Refreshed every {duration(restMs)}.</p>}
    </section>
  );
}
