// The charts as an anywidget. The kernel sends `charts`; nothing is asked of it, so a busy one
// holds nothing up.
/** @import { ChartData, Range } from "./types" */
import { Charts } from "./charts.js";
import { element } from "./dom.js";
import { timeText } from "./format.js";

/** @typedef {{ get(name: string): any, on(event: string, call: () => void): void, off(event: string, call: () => void): void }} Model */

function isNotebookDark() {
  const { dataset, classList } = document.body;
  return dataset.jpThemeLight === "false" || classList.contains("vscode-dark");
}

/** @param {{ model: Model, el: HTMLElement }} view */
function render({ model, el }) {
  const heading = element("h2", "");
  const trouble = element("p", "bad");
  const root = element("div", "gputape widget", heading, trouble);
  el.append(root);
  /** @type {Charts | null} */
  let charts = null;
  const update = () => {
    root.classList.toggle("dark", isNotebookDark());
    trouble.replaceChildren(model.get("trouble"));
    /** @type {ChartData | null} */
    const data = JSON.parse(model.get("charts"));
    if (data === null) return;
    const last = data.range[1];
    const badge = data.simulated ? element("span", "badge", "simulated GPUs") : "";
    const when = data.live ? timeText(data, last, 1) : "(the recording has ended)";
    heading.replaceChildren(`${data.host} ${when} `, badge);
    /** @type {Range} */
    const home = data.live ? [last - model.get("seconds") * 1000, last] : data.range;
    charts ??= new Charts(root, data);
    charts.show({ ...data, whole: home }, home);
  };
  for (const name of ["charts", "trouble"]) model.on(`change:${name}`, update);
  // Colours and sizes are known only once the element is in the document.
  const appearing = new ResizeObserver(() => requestAnimationFrame(update));
  appearing.observe(heading);
  return () => {
    for (const name of ["charts", "trouble"]) model.off(`change:${name}`, update);
    appearing.disconnect();
    charts?.destroy();
  };
}

export default { render };
