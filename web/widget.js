// The charts as an anywidget. The kernel sends `charts` unprompted, so a busy one holds nothing up.
/** @import { ChartData, Model, Range } from "./types" */
import { Charts } from "./charts.js";
import { element, hangNotice, renderIfChanged } from "./dom.js";
import { timeText } from "./format.js";
import { keepAsking } from "./lease.js";

/**
 * What src/api/live_charts.cpp sends. Its troubles come as the model's `trouble`, a line for each.
 * @typedef {{ status: "waiting" | "live" | "stale" | "ended", notice: string }} State
 */

const STALE =
  "The kernel sends no new readings; these are its last. If it was restarted, run the cell again.";
const PAUSED = "Reset follows the newest readings again.";

function isNotebookDark() {
  const { dataset, classList } = document.body;
  return dataset.jpThemeLight === "false" || classList.contains("vscode-dark");
}

/**
 * Its legends' last values become unknown.
 * @param {ChartData} data
 */
function forgetLastValues(data) {
  for (const { legend } of data.panels.flatMap((panel) => panel.series)) {
    if (legend) legend.last = null;
  }
}

/** @param {{ model: Model, el: HTMLElement }} view */
function render({ model, el }) {
  const heading = element("h2", "");
  const trouble = element("p", "bad");
  trouble.role = "alert";
  const hang = element("p", "hang");
  hang.role = "alert";
  const notice = element("p", "quiet");
  const body = element("div", "");
  const root = element("div", "gputape widget", heading, trouble, hang, notice, body);
  el.append(root);
  /** @type {Charts | null} */
  let charts = null;
  let isStale = false;
  let staleTimer = 0;
  let frame = 0;

  const draw = () => {
    frame = 0;
    root.classList.toggle("dark", isNotebookDark());
    /** @type {ChartData | null} */
    const newest = JSON.parse(model.get("charts"));
    /** @type {State | null} */
    const state = JSON.parse(model.get("_state_json") ?? "null");
    const isUnheard = isStale && newest?.live === true;
    const isOld = isUnheard || state?.status === "stale";
    root.classList.toggle("stale", isOld);
    const troubles = [...model.get("trouble").split("\n"), isUnheard && STALE].filter(Boolean);
    renderIfChanged(trouble, troubles, () => troubles.map((text) => element("div", "", text)));
    const warning = newest?.hang ?? "";
    renderIfChanged(hang, warning, () => hangNotice(warning));
    const noticed = state?.notice ?? "";
    renderIfChanged(notice, noticed, () => [new Text(noticed)]);
    notice.hidden = noticed === "";
    body.hidden = state?.status === "waiting";
    if (body.hidden) heading.replaceChildren(element("span", "badge", "waiting"));
    if (newest === null || body.hidden) return;
    charts ??= new Charts(body, newest, drawSoon);
    // What is zoomed in on would slide out of the window that the kernel sends.
    const data = charts.zoomed ? { ...charts.data, troubles: newest.troubles } : newest;
    const isPaused = charts.zoomed !== null && data.live;
    if (isOld) forgetLastValues(data);
    const last = data.range[1];
    const now = `${timeText(data, last, 1)} ${data.zone_names}`;
    const why = isOld ? "(the recording is cut off or stalled)" : "(the recording has ended)";
    const when = data.live ? now : why;
    const badges = [data.simulated && "simulated GPUs", isOld && "stale", isPaused && "paused"];
    heading.replaceChildren(
      `${data.host} ${when}`,
      ...badges.flatMap((text) => (text ? [" ", element("span", "badge", text)] : [])),
      isPaused ? element("small", "quiet", ` ${PAUSED}`) : "",
    );
    /** @type {Range} */
    const home = data.live ? [last - model.get("seconds") * 1000, last] : data.range;
    charts.show({ ...data, whole: home }, home);
  };
  // Charts that come faster than they can be drawn, or while the tab is hidden, are passed over.
  const drawSoon = () => {
    frame ||= requestAnimationFrame(draw);
  };
  const takeCharts = () => {
    isStale = false;
    clearTimeout(staleTimer);
    const markStale = () => {
      isStale = true;
      drawSoon();
    };
    staleTimer = setTimeout(markStale, (2 * model.get("_rest_s") + 3) * 1000);
    drawSoon();
  };

  takeCharts();
  model.on("change:charts", takeCharts);
  model.on("change:trouble", drawSoon);
  model.on("change:_state_json", drawSoon);
  // Colours and sizes are known only once the element is in the document.
  const appearing = new ResizeObserver(drawSoon);
  appearing.observe(heading);
  const theme = new MutationObserver(() => {
    if (root.classList.contains("dark") !== isNotebookDark()) drawSoon();
  });
  theme.observe(document.body, { attributeFilter: ["class", "data-jp-theme-light"] });
  return () => {
    model.off("change:charts", takeCharts);
    model.off("change:trouble", drawSoon);
    model.off("change:_state_json", drawSoon);
    appearing.disconnect();
    theme.disconnect();
    clearTimeout(staleTimer);
    cancelAnimationFrame(frame);
    charts?.destroy();
  };
}

export default {
  initialize: (/** @type {{ model: Model }} */ { model }) => keepAsking(model),
  render,
};
