// The page as a file, which holds its data, and as it is served.
/** @import { ChartData, Range, ReportData } from "./types" */
import { Charts } from "./charts.js";
import { button, element, renderIfChanged, tableSection } from "./dom.js";
import { summaryOf, verdictOf } from "./report.js";
import { Poller } from "./server.js";

/** @type {[string, number][]} */
const WINDOWS = [
  ["1 min", 60e3],
  ["5 min", 300e3],
  ["1 hour", 3600e3],
  ["All", 0],
];

const HINT =
  "Lines are means; shading runs from the lowest reading to the highest. Drag to zoom, double-click " +
  "to reset. On a focused chart, ← and → read, Shift with them pans, + and − zoom, and 0 resets.";

const parts = {
  title: element("h1", "", "gputape"),
  badges: element("div", "buttons"),
  trouble: element("p", "bad"),
  summary: element("div", ""),
  verdict: element("div", ""),
  overTime: element("section", ""),
  windows: element("div", "buttons"),
  charts: element("div", ""),
  processes: element("div", ""),
  tables: element("div", ""),
};

/** @type {Charts | null} */
let charts = null;
/** @type {Range[]} */
let spins = [];

function layOut() {
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  const themeButton = button("Dark", () => setDark(themeButton.ariaPressed !== "true"), false);
  /** @param {boolean} isDark */
  const setDark = (isDark) => {
    themeButton.ariaPressed = String(isDark);
    document.body.classList.toggle("dark", isDark);
    charts?.show();
  };
  setDark(darkness.matches);
  darkness.addEventListener("change", () => setDark(darkness.matches));
  parts.trouble.role = "alert";
  const heading = element("div", "toolbar", element("h2", "", "Over time"), parts.windows);
  parts.overTime.append(heading, parts.charts, element("p", "quiet", HINT));
  document.body.append(
    element(
      "main",
      "",
      element("header", "", parts.title, parts.badges, themeButton),
      parts.trouble,
      parts.summary,
      parts.verdict,
      parts.overTime,
      parts.tables,
      parts.processes,
    ),
  );
}

/** @param {ReportData} report */
function showReport(report) {
  document.title = `${report.title} · gputape`;
  renderIfChanged(parts.title, report.title, () => [
    element("span", "quiet", "gputape "),
    new Text(report.title),
  ]);
  renderIfChanged(parts.summary, report, () => summaryOf(report));
  renderIfChanged(parts.verdict, [report.cards, report.notes], () => verdictOf(report));
  renderIfChanged(parts.tables, report.tables, () => report.tables.map(tableSection));
  spins = report.spins;
  if (charts && (spins.length > 0 || charts.scene.spins.length > 0)) {
    charts.scene.spins = spins;
    charts.show();
  }
}

/** @param {boolean} isLive */
function showBadges(isLive) {
  const badges = [charts?.data.simulated ? "simulated GPUs" : "", isLive ? "live" : ""];
  renderIfChanged(parts.badges, badges, () =>
    badges.filter(Boolean).map((text) => element("span", "badge", text)),
  );
}

/**
 * @param {ChartData} data
 * @param {Range} home
 * @param {(view: Range | null) => void} [onZoom]
 */
function showCharts(data, home, onZoom) {
  charts ??= new Charts(parts.charts, data, onZoom);
  charts.scene.spins = spins;
  charts.show(data, home);
  showBadges(data.live);
  // Findings that come and go must not move the charts that someone is watching.
  if (data.live && parts.overTime.nextSibling !== parts.verdict)
    parts.overTime.after(parts.verdict);
  renderIfChanged(parts.processes, data.processes, () => [tableSection(data.processes)]);
}

function followServer() {
  /** @type {number | null} */
  let windowMs = null;
  /** @type {Range | null} */
  let zoomed = null;
  let isLive = true;
  /** @param {string} trouble */
  const showTrouble = (trouble) => {
    parts.trouble.replaceChildren(trouble);
    if (trouble) showBadges(false);
  };
  const address = () => {
    if (zoomed) return `_charts?from=${zoomed[0]}&to=${zoomed[1]}`;
    return windowMs === 0 ? "_charts" : `_charts?last=${windowMs ?? WINDOWS[1][1]}`;
  };
  /** @param {number} chosenMs */
  const choose = (chosenMs) => {
    windowMs = chosenMs;
    WINDOWS.forEach(([, ms], i) => {
      parts.windows.children[i].ariaPressed = String(ms === chosenMs);
    });
  };
  /** @param {ChartData} data */
  const takeCharts = (data) => {
    isLive = data.live;
    if (windowMs === null) choose(isLive ? WINDOWS[1][1] : 0);
    const [first, last] = data.whole;
    // A recording that has only begun gets a window that grows with it.
    const lengthMs = Math.min(
      windowMs || Number.POSITIVE_INFINITY,
      Math.max(last - first, isLive ? 10e3 : 0),
    );
    showCharts(data, [last - lengthMs, last], (view) => {
      zoomed = view;
      chartPoller.ask();
    });
    return isLive && !zoomed ? 1000 : 5000;
  };
  /** @param {ReportData | null} report */
  const takeReport = (report) => {
    if (report) showReport(report);
    return !report ? 1000 : isLive ? 3000 : 15000;
  };
  const chartPoller = new Poller(address, takeCharts, showTrouble);
  for (const [label, ms] of WINDOWS) {
    const press = () => {
      choose(ms);
      charts?.reset();
    };
    parts.windows.append(button(label, press, false));
  }
  chartPoller.ask().then(() => new Poller(() => "_report", takeReport, showTrouble).ask());
}

layOut();
/** @type {{ report: ReportData, charts: ChartData } | null} */
const held = JSON.parse(document.getElementById("data")?.textContent ?? "null");
if (held) {
  showReport(held.report);
  showCharts(held.charts, held.charts.range);
} else {
  followServer();
}
