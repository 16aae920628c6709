// The page as a file, which holds its data, and as it is served.
/** @import { ChartData, FlameData, Range, ReportData } from "./types" */
/** @import { Status, Whole } from "./follower.js" */
import { Charts } from "./charts.js";
import { button, element, hangNotice, renderIfChanged, tableSection } from "./dom.js";
import { Flame } from "./flame.js";
import { Follower } from "./follower.js";
import { remember, remembered } from "./remembered.js";
import { overviewOf, verdictOf } from "./report.js";

const HINT =
  "Lines are means; shading runs from the lowest reading to the highest. Drag to zoom, double-click " +
  "to reset. On a focused chart, ← and → read, Shift with them pans, + and − zoom, and 0 resets.";

const parts = {
  title: element("h1", "", "gputape"),
  simulated: element("span", "badge", "simulated GPUs"),
  status: element("span", "badge"),
  trouble: element("p", "trouble bad"),
  hang: element("p", "hang"),
  notice: element("p", "notice quiet"),
  body: element("div", ""),
  lastHeard: element("span", "quiet", "When last heard from: "),
  outcome: element("span", ""),
  overview: element("div", ""),
  verdict: element("div", ""),
  overTime: element("section", ""),
  toolbar: element("div", "toolbar"),
  zone: element("span", "quiet"),
  paused: element("span", "badge paused", "paused"),
  charts: element("div", ""),
  strip: element("div", ""),
  processes: element("div", ""),
  tables: element("div", ""),
};

const flame = new Flame(parts.strip);
let title = "gputape";
/** @type {Charts | null} */
let charts = null;
/** @type {Range[]} */
let spins = [];
/** @type {Follower | null} */
let follower = null;

function themeSwitch() {
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [chosen] nothing for the system's */
  const setDark = (chosen) => {
    const isDark = chosen ?? darkness.matches;
    remember({ isDark: chosen });
    made.ariaPressed = String(isDark);
    document.body.classList.toggle("dark", isDark);
    charts?.show();
  };
  const made = button("Dark", () => setDark(made.ariaPressed !== "true"), false);
  setDark(remembered().isDark);
  darkness.addEventListener("change", () => setDark());
  return made;
}

function layOut() {
  parts.status.role = "status";
  parts.trouble.role = "alert";
  parts.hang.role = "alert";
  for (const part of [parts.simulated, parts.lastHeard, parts.paused]) part.hidden = true;
  parts.toolbar.append(element("h2", "", "Over time", parts.zone, " ", parts.paused));
  parts.overTime.append(parts.toolbar, parts.charts, element("p", "quiet", HINT), flame.root);
  parts.body.append(
    element("p", "outcome", parts.lastHeard, parts.outcome),
    parts.overview,
    parts.verdict,
    parts.overTime,
    parts.tables,
    parts.processes,
  );
  const badges = element("div", "buttons", parts.simulated, parts.status);
  const header = element("header", "", parts.title, badges, themeSwitch());
  const alerts = element("div", "alerts", parts.trouble, parts.hang);
  document.body.append(element("main", "", header, alerts, parts.notice, parts.body));
}

/** @param {string} text */
function showTitle(text = title) {
  title = text;
  document.title = parts.hang.hasChildNodes() ? `Hangs: ${title}` : title;
}

/** @param {string} warning empty unless the job hangs */
function showHang(warning) {
  renderIfChanged(parts.hang, warning, () => hangNotice(warning));
  showTitle();
}

/** @param {FlameData | null} data */
function showFlame(data) {
  flame.setData(data);
  if (data) charts?.addStrip(parts.strip);
}

/** @param {ReportData} report */
function showReport(report) {
  showTitle(`${report.title} · gputape`);
  renderIfChanged(parts.title, report.title, () => [
    element("span", "quiet", "gputape "),
    new Text(report.title),
  ]);
  renderIfChanged(parts.outcome, [report.outcome, report.failed], () => [
    element("span", report.failed ? "bad" : "", report.outcome),
  ]);
  renderIfChanged(parts.overview, [report.facts, report.phases], () => [overviewOf(report)]);
  renderIfChanged(parts.verdict, [report.cards, report.notes], () => verdictOf(report));
  renderIfChanged(parts.tables, report.tables, () =>
    report.tables.map((table) => tableSection(table)),
  );
  spins = report.spins;
  if (charts && (spins.length > 0 || charts.scene.spins.length > 0)) {
    charts.scene.spins = spins;
    charts.show();
  }
}

/** @param {Status} shown */
function showStatus({ status, notice, trouble }) {
  for (const [part, text] of /** @type {const} */ ([
    [parts.status, status],
    [parts.notice, notice],
    [parts.trouble, trouble],
  ])) {
    renderIfChanged(part, text, () => (text ? [new Text(text)] : []));
  }
  parts.status.className = `badge ${status}`;
  parts.paused.hidden = status !== "paused";
  parts.lastHeard.hidden = status !== "stale";
  parts.body.hidden = status === "waiting";
  // The run that was shown may have been removed.
  if (status === "waiting") {
    showHang("");
    showTitle("gputape");
    renderIfChanged(parts.title, null, () => [new Text("gputape")]);
  }
}

/** @param {Range | null} view */
function noteZoom(view) {
  remember({ zoomed: view });
  follower?.zoomTo(view);
}

/**
 * @param {ChartData} data
 * @param {Range} home
 * @param {string} scope what the processes are of
 */
function showCharts(data, home, scope) {
  const zoomed = charts ? charts.zoomed : remembered().zoomed;
  charts ??= new Charts(parts.charts, data, noteZoom);
  const { scene } = charts;
  charts.onShow = () => flame.setRange(scene.view);
  charts.scene.spins = spins;
  charts.show(data, home);
  // Another run may have taken the place of the one that was zoomed into.
  if (zoomed && (zoomed[1] < data.whole[0] || zoomed[0] > data.whole[1])) charts.reset();
  else if (zoomed && !charts.zoomed) charts.zoom(zoomed);
  parts.simulated.hidden = !data.simulated;
  showHang(data.hang);
  renderIfChanged(parts.zone, [data.by_clock, data.zone_names], () => [
    new Text(data.by_clock ? ` in ${data.zone_names}` : ""),
  ]);
  // Findings that come and go must not move the charts that someone is watching.
  if (data.live !== (parts.overTime.nextSibling === parts.verdict))
    parts.overTime[data.live ? "after" : "before"](parts.verdict);
  renderIfChanged(parts.processes, [data.processes, scope], () => [
    tableSection(data.processes, scope),
  ]);
}

/** @param {Whole} whole */
function showWhole(whole) {
  showReport(whole.report);
  showCharts(whole.charts, whole.charts.range, "of the whole report");
  showFlame(whole.flame);
}

layOut();
/** @type {Whole | null} */
const held = JSON.parse(document.getElementById("data")?.textContent ?? "null");
if (held) {
  showWhole(held);
} else {
  follower = new Follower({
    showStatus,
    showReport,
    showCharts: (data, home) => showCharts(data, home, "in this view"),
    showFlame,
    showWhole,
    resetZoom: () => charts?.reset(),
  });
  parts.toolbar.append(follower.controls);
}
