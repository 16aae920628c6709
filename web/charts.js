/** @import { ChartData, Range, Scene } from "./types" */
import { coarsened } from "./coarsen.js";
import { button, element, renderIfChanged } from "./dom.js";
import { LEGEND_MS } from "./paint.js";
import { Panel, SPAN_PANEL } from "./panel.js";
import { lineLabel } from "./readout.js";

const SHORTEST_VIEW_MS = 50;
const MOST_BUCKETS = 360;
const STRIP_HEIGHT = 90;
const LEGEND_KEY = "Under each chart: the last value, and the mean and maximum of the last 60 s";

/** Linked charts, with the controls that zoom them and choose their lines. */
export class Charts {
  /**
   * @param {HTMLElement} parent in the document, below an element of class "gputape"
   * @param {ChartData} data
   * @param {(view: Range | null) => void} onZoom is told of a view that more detail may exist for
   */
  constructor(parent, data, onZoom = () => {}) {
    this.data = data;
    this.onZoom = onZoom;
    /** @type {Range | null} */
    this.zoomed = null;
    /** @type {Range} */
    this.home = data.range;
    /** @type {number | null} */
    this.pointedMs = null;
    /** @type {Map<string, Panel>} */
    this.panels = new Map();
    /** @type {Panel | null} a low copy of the first chart, for another part of the page */
    this.strip = null;
    /** Is told of each redrawing. */
    this.onShow = () => {};
    /** @type {Map<string, boolean>} */
    this.chosen = new Map();
    /** @type {string[]} the lines that it has ever shown */
    this.lineIds = [];
    /** @type {Scene} */
    this.scene = {
      data,
      view: data.range,
      hidden: new Set(),
      spins: [],
      colour: (name) => getComputedStyle(parent).getPropertyValue(`--${name}`).trim(),
    };
    this.lineButtons = element("div", "buttons");
    this.zoomButtons = element(
      "div",
      "buttons",
      button("Zoom in", () => this.zoomBy(0.5)),
      button("Zoom out", () => this.zoomBy(2)),
      button("Reset", () => this.reset()),
    );
    this.stack = element("div", "stack");
    this.moreButtons = element("div", "buttons");
    this.troubles = element("div", "bad");
    this.legendKey = element("div", "quiet");
    // Zooming the browser changes the size of a pixel, and need not change a chart's.
    this.repaint = () => {
      for (const panel of this.allPanels()) panel.paint();
    };
    addEventListener("resize", this.repaint);
    this.stack.addEventListener("keydown", (event) => this.press(event));
    parent.append(
      this.troubles,
      element("div", "toolbar", this.lineButtons, this.zoomButtons),
      this.stack,
      this.legendKey,
      this.moreButtons,
    );
  }

  /**
   * @param {ChartData} data
   * @param {Range} home what is shown when it is not zoomed
   */
  show(data = this.data, home = this.home) {
    const { scene } = this;
    this.home = home;
    this.data = data;
    const [from, to] = this.zoomed ?? home;
    scene.view = [from, Math.max(to, from + SHORTEST_VIEW_MS)];
    scene.data = coarsened(this.withOwnLines(data), scene.view, MOST_BUCKETS);
    const wanted = scene.data.panels.filter((panel) => panel.main || this.chosen.get(panel.id));
    if (data.spans.length > 0) wanted.unshift(SPAN_PANEL);
    for (const [id, panel] of this.panels) {
      if (wanted.some((each) => each.id === id)) continue;
      panel.destroy();
      this.panels.delete(id);
    }
    wanted.forEach((each, i) => {
      const panel = this.panels.get(each.id) ?? new Panel(scene, each, this);
      this.panels.set(each.id, panel);
      if (this.stack.children[i] !== panel.root)
        this.stack.insertBefore(panel.root, this.stack.children[i] ?? null);
    });
    for (const each of wanted) this.panels.get(each.id)?.show(each);
    const [first] = scene.data.panels;
    if (first) {
      const series = first.series.map((of) => ({ ...of, legend: undefined }));
      this.strip?.show({ ...first, series });
    }
    this.onShow();
    this.showSwitches();
    this.legendKey.hidden = !data.panels.some((panel) => panel.series.some((of) => of.legend));
    const hasDashedLine = scene.view[0] < data.range[1] - LEGEND_MS;
    renderIfChanged(this.legendKey, hasDashedLine, () => [
      new Text(`${LEGEND_KEY}${hasDashedLine ? ", which begin at the dashed line" : ""}.`),
    ]);
    renderIfChanged(this.troubles, data.troubles, () =>
      data.troubles.map((text) => element("div", "", text)),
    );
  }

  /** @param {HTMLElement} parent */
  addStrip(parent) {
    const [first] = this.scene.data.panels;
    if (this.strip || !first) return;
    this.strip = new Panel(this.scene, first, this, STRIP_HEIGHT);
    this.strip.root.dataset.metric = "strip";
    parent.append(this.strip.root);
    parent.addEventListener("keydown", (event) => this.press(event));
    this.show();
  }

  /**
   * Numbers the lines as it first saw them, so that a GPU keeps its colour and stays hidden or
   * shown when others come and go. `lines` then has holes.
   * @param {ChartData} data
   * @returns {ChartData}
   */
  withOwnLines(data) {
    this.lineIds = [...new Set([...this.lineIds, ...data.line_ids])];
    const own = data.line_ids.map((id) => this.lineIds.indexOf(id));
    /** @type {string[]} */
    const lines = [];
    for (const [i, line] of own.entries()) lines[line] = data.lines[i];
    const panels = data.panels.map((panel) => ({
      ...panel,
      series: panel.series.map((of) => (of.name ? of : { ...of, line: own[of.line] })),
    }));
    return { ...data, lines, panels };
  }

  showSwitches() {
    const { data, hidden } = this.scene;
    /** @type {(label: Node | string, isOn: boolean, turn: (isOn: boolean) => void) => HTMLElement} */
    const toggle = (label, isOn, turn) => {
      const flip = () => {
        made.ariaPressed = String(made.ariaPressed !== "true");
        turn(made.ariaPressed === "true");
        this.show();
      };
      const made = button(label, flip, isOn);
      return made;
    };
    renderIfChanged(this.lineButtons, data.lines, () =>
      data.lines.flatMap((name, line) =>
        toggle(lineLabel(line, name), !hidden.has(line), (isOn) =>
          isOn ? hidden.delete(line) : hidden.add(line),
        ),
      ),
    );
    const more = data.panels.filter((panel) => !panel.main).map(({ id, title }) => ({ id, title }));
    renderIfChanged(this.moreButtons, more, () => [
      more.length > 0 ? element("span", "quiet", "More charts") : null,
      ...more.map(({ id, title }) =>
        toggle(title, this.chosen.get(id) ?? false, (isOn) => this.chosen.set(id, isOn)),
      ),
    ]);
  }

  /** @param {Range} view */
  zoom(view) {
    this.moveTo(view);
    this.settle();
  }

  /**
   * One step of a gesture, which `settle` ends.
   * @param {Range} view
   */
  moveTo([from, to]) {
    const first = Math.min(this.scene.data.whole[0], this.home[0]);
    const last = this.scene.data.whole[1];
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_MS), last - first);
    const start = Math.round(Math.max(first, Math.min(from, last - length)));
    this.zoomed = [start, start + Math.round(length)];
    this.show();
  }

  settle() {
    this.onZoom(this.zoomed);
  }

  /** @param {number} factor */
  zoomBy(factor) {
    const [from, to] = this.scene.view;
    const pointed = this.pointedMs ?? Number.NaN;
    const middle = from <= pointed && pointed <= to ? pointed : (from + to) / 2;
    this.zoom([middle - (middle - from) * factor, middle + (to - middle) * factor]);
  }

  reset() {
    this.zoomed = null;
    this.show();
    this.onZoom(null);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [from, to] = this.scene.view;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (direction && event.shiftKey) {
      const shift = (direction * (to - from)) / 4;
      this.zoom([from + shift, to + shift]);
    } else if (direction) {
      const moved = (this.pointedMs ?? (from + to) / 2) + (direction * (to - from)) / 100;
      this.pointedMs = Math.max(from, Math.min(to, moved));
    } else if (["+", "=", "-"].includes(event.key)) {
      this.zoomBy(event.key === "-" ? 2 : 0.5);
    } else if (event.key === "0") {
      this.reset();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    if (this.pointedMs === null) return;
    const [first, last] = this.scene.view;
    const isInView = first <= this.pointedMs && this.pointedMs <= last;
    this.pointAt(isInView ? (this.pointedMs - first) / (last - first) : null);
  }

  /** @param {number | null} place a share of the charts' width */
  pointAt(place) {
    for (const panel of this.allPanels()) panel.pointAt(place);
  }

  allPanels() {
    return [...this.panels.values(), ...(this.strip ? [this.strip] : [])];
  }

  destroy() {
    removeEventListener("resize", this.repaint);
    for (const panel of this.allPanels()) panel.destroy();
  }
}
