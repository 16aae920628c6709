// What the reader has chosen, kept with the tab's entry in the history so that it outlasts a reload.
/** @import { FlameView, Range } from "./types" */

/**
 * @typedef {object} Choices
 * @property {boolean} [isDark]
 * @property {number} [windowMs]
 * @property {Range | null} [zoomed]
 * @property {FlameView} [flameView]
 */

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
