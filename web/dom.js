/** @import { Table } from "./types" */

/**
 * The only way in which data enters the page: as text, never as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string | null)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * @param {Node | string} label
 * @param {() => void} onClick
 * @param {boolean} [pressed] makes it a switch
 */
export function button(label, onClick, pressed) {
  const made = element("button", "", label);
  made.type = "button";
  if (pressed !== undefined) made.ariaPressed = String(pressed);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Leaves what has not changed alone, so that a selection and the focus outlast an update.
 * @param {HTMLElement} parent
 * @param {unknown} source
 * @param {() => (Node | null)[]} render
 */
export function renderIfChanged(parent, source, render) {
  const key = JSON.stringify(source);
  if (renderedFrom.get(parent) === key) return;
  renderedFrom.set(parent, key);
  parent.replaceChildren(...render().filter((child) => child !== null));
}

/** @type {WeakMap<HTMLElement, string>} */
const renderedFrom = new WeakMap();

/** @param {string} warning empty unless the job hangs */
export function hangNotice(warning) {
  return warning ? [element("b", "", "The job seems to hang. "), new Text(warning)] : [];
}

/** A column with a longer text than this is wrapped. */
const LONGEST_UNWRAPPED = 24;

/**
 * @param {Table} table
 * @param {string} [aside] follows its title
 */
export function tableSection(table, aside = "") {
  if (table.rows.length === 0) return null;
  const kinds = table.columns.map((column, i) => {
    if (column.numeric) return "number";
    return table.rows.some((cells) => cells[i].length > LONGEST_UNWRAPPED) ? "prose" : "";
  });
  /** @type {(tag: "th" | "td", texts: string[]) => HTMLElement} */
  const row = (tag, texts) =>
    element("tr", "", ...texts.map((text, i) => element(tag, kinds[i], text)));
  const titles = table.columns.map((column) => column.title);
  const body = element("tbody", "", ...table.rows.map((cells) => row("td", cells)));
  const scroller = element(
    "div",
    "scroller",
    element("table", "", element("thead", "", row("th", titles)), body),
  );
  scroller.tabIndex = 0;
  scroller.role = "region";
  scroller.ariaLabel = table.title;
  const note = table.note ? element("p", "quiet", table.note) : null;
  const heading = element("h2", "", table.title, element("span", "quiet", aside && ` ${aside}`));
  return element("section", "", heading, scroller, note);
}
