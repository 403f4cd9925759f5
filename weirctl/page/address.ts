// All that the user has chosen is in the address after "#", so that it can be kept or sent.

import { useEffect, useState } from "preact/hooks";

export type Changes = Record<string, string | string[] | null>;

export const address = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));

export function hrefWith(changes: Changes): string {
  const next = address();

  for (const [key, values] of Object.entries(changes)) {
    next.delete(key);
    for (const value of [values ?? []].flat()) next.append(key, value);
  }
  return `#${next}`;
}

export function go(changes: Changes): void {
  location.hash = hrefWith(changes);
}

/** Renders the component again when the address changes. */
export function useAddress(): URLSearchParams {
  const [, setHash] = useState(location.hash);

  useEffect(() => {
    const update = (): void => setHash(location.hash);

    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return address();
}
