// What the reader has chosen, kept with the tab's entry in the history so that it outlasts a reload.
/** @import { Range } from "./types" */

/** @typedef {{ isDark?: boolean, windowMs?: number, zoomed?: Range | null }} Choices */

/** @returns {Choices} */
export function remembered() {
  return history.state ?? {};
}

/** @param {Choices} changes */
export function remember(changes) {
  try {
    history.replaceState({ ...remembered(), ...changes }, "");
  } catch {
    // A browser may refuse this in a sandbox, or if it is asked often.
  }
}
