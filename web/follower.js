/** @import { ChartData, FlameData, Range, ReportData } from "./types" */
import { button, element } from "./dom.js";
import { remember, remembered } from "./remembered.js";
import { fetchJson, Poller, Refusal } from "./server.js";

/**
 * What src/cli/server/site_state.cpp sends.
 * @typedef {object} State
 * @property {"waiting" | "live" | "stale" | "ended"} status
 * @property {string} notice
 * @property {string} trouble
 * @property {number} began_ms of what is shown
 * @property {string} time
 * @property {boolean} ends_with_job
 */

/** @typedef {{ status: State["status"] | "paused", notice: string, trouble: string }} Status */
/** @typedef {{ report: ReportData, charts: ChartData, flame: FlameData | null }} Whole */

/**
 * @typedef {object} Page
 * @property {(status: Status) => void} showStatus
 * @property {(report: ReportData) => void} showReport
 * @property {(data: ChartData, home: Range) => void} showCharts
 * @property {(data: FlameData | null) => void} showFlame
 * @property {(whole: Whole) => void} showWhole
 * @property {() => void} resetZoom
 */

/** @type {[string, number][]} */
const WINDOWS = [
  ["1 min", 60e3],
  ["5 min", 300e3],
  ["1 hour", 3600e3],
  ["All", 0],
];

const OVERDUE_MS = 3000;
const GIVE_UP_MS = 10e3;
const OLDEST_LIVE_CHARTS_MS = 10e3;

const RESTARTED =
  "The server was started again, with another token: open the address that it printed. With " +
  "`serve --token-file FILE`, an open page carries on by itself.";
const JOB_ENDED = "The job has ended, and its server with it.";

/** Keeps a page up with its server, and says so whenever it is not. */
export class Follower {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    /** @type {State | null} */
    this.state = null;
    /** @type {Range | null} */
    this.zoomed = null;
    this.chosenWindowMs = remembered().windowMs;
    this.isLive = true;
    this.wasCutOff = false;
    this.hasEnded = false;
    // The last charts came then, or newer ones began to be wanted.
    this.chartsDueSince = performance.now();

    this.resumeButton = button("Back to live", () => page.resetZoom());
    this.resumeButton.className = "resume";
    this.resumeButton.hidden = true;
    this.windowButtons = WINDOWS.map(([label, ms]) => button(label, () => this.choose(ms), false));
    this.controls = element("div", "buttons", this.resumeButton, ...this.windowButtons);

    /** @type {(address: () => string, take: (answer: any) => number) => Poller} */
    const poller = (address, take) => new Poller(address, take, () => this.showStatus());
    this.statePoller = poller(() => "_state", this.takeState.bind(this));
    this.chartPoller = poller(() => `_charts${this.rangeQuery()}`, this.takeCharts.bind(this));
    this.flamePoller = poller(() => `_flame${this.rangeQuery()}`, this.takeFlame.bind(this));
    this.reportPoller = poller(() => "_report", this.takeReport.bind(this));
    this.pollers = [this.statePoller, this.chartPoller, this.reportPoller, this.flamePoller];

    this.ticker = setInterval(() => this.tick(), 500);
    document.addEventListener("visibilitychange", () => this.wake());
    this.statePoller.ask();
    this.chartPoller.ask().then(() => {
      if (this.hasEnded) return;
      this.reportPoller.ask();
      this.flamePoller.ask();
    });
  }

  windowMs() {
    return this.chosenWindowMs ?? (this.isLive ? WINDOWS[1][1] : 0);
  }

  /** @param {number} windowMs */
  choose(windowMs) {
    this.chosenWindowMs = windowMs;
    remember({ windowMs });
    this.page.resetZoom();
  }

  /** @param {Range | null} view */
  zoomTo(view) {
    if (this.hasEnded) return;
    this.zoomed = view;
    this.chartsDueSince = performance.now();
    this.chartPoller.ask();
    this.flamePoller.ask();
    this.showStatus();
  }

  rangeQuery() {
    if (this.zoomed) return `?from=${this.zoomed[0]}&to=${this.zoomed[1]}`;
    return this.windowMs() === 0 ? "" : `?last=${this.windowMs()}`;
  }

  /** @param {State} state */
  takeState(state) {
    const before = this.state;
    this.state = state;
    if (!before && state.ends_with_job) this.awaitEnding();
    const isNews = before && (before.status !== state.status || before.began_ms !== state.began_ms);
    if (isNews || this.wasCutOff) {
      this.wasCutOff = false;
      this.chartsDueSince = performance.now();
      for (const poller of [this.chartPoller, this.reportPoller, this.flamePoller]) {
        poller.failure = null;
        poller.askAfresh();
      }
    }
    return 1000;
  }

  /** @param {ChartData} data */
  takeCharts(data) {
    this.isLive = data.live;
    this.chartsDueSince = performance.now();
    const [first, last] = data.whole;
    // A recording that has only begun gets a window that grows with it.
    const lengthMs = Math.min(
      this.windowMs() || Number.POSITIVE_INFINITY,
      Math.max(last - first, this.isLive ? 10e3 : 0),
    );
    this.page.showCharts(data, [last - lengthMs, last]);
    return this.isLive && !this.zoomed ? 1000 : 5000;
  }

  /** @param {ReportData | null} report */
  takeReport(report) {
    if (report) this.page.showReport(report);
    return !report ? 1000 : this.isLive ? 3000 : 15000;
  }

  /** @param {FlameData | null} data */
  takeFlame(data) {
    this.page.showFlame(data);
    return this.isLive && !this.zoomed ? 3000 : 15000;
  }

  /** The server holds each request back, so no timer is needed, which a hidden tab would delay. */
  async awaitEnding() {
    while (!this.hasEnded) {
      try {
        /** @type {{ whole: Whole, trouble: string } | null} */
        const ending = await fetchJson("_ending");
        if (!ending) continue;
        const { whole, trouble } = ending;
        this.end({ status: trouble ? "stale" : "ended", notice: JOB_ENDED, trouble });
        this.page.showWhole(whole);
      } catch (error) {
        if (error instanceof Refusal && error.status === 500)
          this.end({ status: "stale", notice: "", trouble: `${JOB_ENDED} ${error.message}` });
        await new Promise((resume) => setTimeout(resume, 1000));
      }
    }
  }

  /** @param {Status} status */
  end(status) {
    this.hasEnded = true;
    clearInterval(this.ticker);
    for (const poller of this.pollers) poller.stop();
    this.controls.remove();
    this.page.showStatus(status);
  }

  wake() {
    if (document.hidden || this.hasEnded) return;
    this.chartsDueSince = performance.now();
    for (const poller of this.pollers) poller.ask();
  }

  tick() {
    this.showStatus();
    if (this.statePoller.waitedMs() > GIVE_UP_MS) this.statePoller.askAfresh();
  }

  /** Why what is shown may be out of date; empty if it is not. */
  trouble() {
    const { state, statePoller } = this;
    const failure = this.pollers.map((poller) => poller.failure).find(Boolean);
    if (failure instanceof Refusal) return failure.status === 403 ? RESTARTED : failure.message;
    if (failure || this.wasCutOff || statePoller.waitedMs() > OVERDUE_MS) {
      const sent = state ? `; this is what it sent at ${state.time}` : "";
      const hint = state?.ends_with_job ? " If the job has ended, `gputape report` says how." : "";
      return `The server does not answer${sent}.${hint}`;
    }
    const isFollowing = state?.status === "live" && !this.zoomed && !document.hidden;
    if (isFollowing && performance.now() - this.chartsDueSince > OLDEST_LIVE_CHARTS_MS)
      return "The charts are behind, as the server is slow to read its tapes.";
    return state?.trouble ?? "";
  }

  showStatus() {
    const { state, statePoller } = this;
    this.wasCutOff ||= statePoller.failure !== null || statePoller.waitedMs() > OVERDUE_MS;
    const trouble = this.trouble();
    const isPaused = state?.status === "live" && this.zoomed !== null;
    this.resumeButton.hidden = !isPaused;
    WINDOWS.forEach(([, ms], i) => {
      this.windowButtons[i].ariaPressed = String(!this.zoomed && ms === this.windowMs());
    });
    if (!state && !trouble) return;
    const status = trouble || !state ? "stale" : isPaused ? "paused" : state.status;
    this.page.showStatus({ status, notice: state?.notice ?? "", trouble });
  }
}
