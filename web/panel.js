/** @import { Charts } from "./charts.js" */
/** @import { PanelData, Scene } from "./types" */
import { element } from "./dom.js";
import { TICK_STEPS, tickDate, timeText } from "./format.js";
import {
  isDashed,
  isShown,
  LANE_HEIGHT,
  lineColour,
  paintExtremes,
  paintMarkers,
  paintSpans,
  paintSpins,
  toTime,
  toX,
} from "./paint.js";
import { legendOf, readingsAt } from "./readout.js";
import { followFingers } from "./touch.js";

const CHART_HEIGHT = 170;
const AXIS_WIDTH = 52;

/** @type {PanelData} */
export const SPAN_PANEL = {
  id: "spans",
  title: "Spans",
  unit: "",
  scale: 1,
  decimals: 0,
  limit: null,
  main: true,
  missing: "",
  unread: "",
  series: [],
};

/**
 * @param {Scene} scene
 * @param {PanelData} panel
 * @returns {[number, number]}
 */
function valueRange(scene, panel) {
  if (panel.unit === "%") return [0, 104];
  const { begins_ms, step_ms } = scene.data;
  const [first, last] = scene.view.map((timeMs) => Math.floor((timeMs - begins_ms) / step_ms));
  let highest = 0;
  for (const { mean, above } of panel.series.filter((series) => isShown(scene, series))) {
    for (let i = Math.max(0, first); i <= Math.min(last, mean.length - 1); i++) {
      highest = Math.max(highest, ((mean[i] ?? 0) + above[i]) * panel.scale);
    }
  }
  // A small job on a large card would be a line along the floor.
  const limit = panel.limit !== null && highest > panel.limit / 4 ? panel.limit : 0;
  return [0, Math.max(highest * 1.08, limit * 1.04) || 1];
}

/**
 * The least pixels between two labels of the time axis.
 * @param {Scene} scene
 */
function tickSpace({ data, view }) {
  const longest = timeText(data, view[1], (view[1] - view[0]) / 20e3);
  return 12 + 6 * Math.max(6, longest.length);
}

/** One chart, with its title, legend and tooltip. */
export class Panel {
  /**
   * @param {Scene} scene
   * @param {PanelData} data
   * @param {Pick<Charts, "key" | "zoom" | "moveTo" | "settle" | "reset">} group the charts that it is linked with
   * @param {number} height
   */
  constructor(scene, data, group, height = CHART_HEIGHT) {
    this.height = height;
    this.scene = scene;
    this.data = data;
    this.group = group;
    this.heading = element("h3", "");
    this.legend = element("div", "legend");
    this.tooltip = element("div", "tooltip");
    this.tooltip.hidden = true;
    this.tooltip.role = "status";
    this.frame = element("div", "frame", this.tooltip);
    this.root = element("div", "panel", this.heading, this.frame, this.legend);
    this.root.dataset.metric = data.id;
    /** @type {uPlot | null} */
    this.plot = null;
    this.shape = "";
    this.width = 600;
    this.frame.addEventListener("blur", () => this.pointAt(null));
    followFingers(this.frame, {
      view: () => scene.view,
      area: () => (this.plot?.over ?? this.frame).getBoundingClientRect(),
      move: (view) => group.moveTo(view),
      settle: () => group.settle(),
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.plot?.setSize(this.size()))).observe(
      this.root,
    );
  }

  size() {
    const lanes = this.scene.data.spans.length * LANE_HEIGHT;
    // JupyterLab hides everything for a moment to change its theme, which no observer is told.
    this.width = this.root.clientWidth || this.width;
    return {
      width: this.width,
      height: this.data === SPAN_PANEL ? lanes : this.height,
    };
  }

  /** @param {PanelData} data */
  show(data) {
    this.data = data;
    const { scene } = this;
    const isEmpty = data !== SPAN_PANEL && data.series.length === 0;
    const aside = isEmpty
      ? `: no readings${data.missing && ` (${data.missing})`}`
      : `${data.unit && `, ${data.unit}`}${data.unread && `; none of ${data.unread} (${data.missing})`}`;
    this.heading.replaceChildren(data.title, element("span", "quiet", aside));
    this.legend.replaceChildren(...legendOf(scene, data));
    this.frame.hidden = isEmpty;
    this.frame.tabIndex = 0;
    this.frame.role = "group";
    this.frame.ariaLabel = `${data.title} chart. Arrow keys read it, plus and minus zoom.`;

    const lines = data.series.map((series) => series.line);
    const shape = JSON.stringify([
      lines,
      scene.data.by_clock,
      scene.colour("text"),
      this.size().height,
    ]);
    if (shape !== this.shape || this.plot === null) {
      this.plot?.destroy();
      this.plot = this.newPlot(lines);
      this.shape = shape;
    }
    const { plot } = this;
    const { begins_ms, step_ms, count } = scene.data;
    const xs = Array.from({ length: count }, (_, i) => toX(scene, begins_ms + (i + 0.5) * step_ms));
    const ys = data.series.map((series) => {
      const isHidden = !isShown(scene, series);
      return series.mean.map((value) => (value === null || isHidden ? null : value * data.scale));
    });
    plot.setData([xs, ...(ys.length > 0 ? ys : [xs.map(() => null)])]);
    this.frame.dataset.view = scene.view.join(" ");
    this.frame.dataset.stepMs = String(step_ms);
  }

  /** @param {number[]} lines */
  newPlot(lines) {
    const { scene, group } = this;
    const isSpans = this.data === SPAN_PANEL;
    const axis = {
      stroke: scene.colour("quiet"),
      font: "11px system-ui, sans-serif",
      grid: { stroke: scene.colour("grid"), width: 1 },
      ticks: { show: false },
    };
    /** @type {uPlot.Options} */
    const options = {
      ...this.size(),
      padding: isSpans ? [0, 24, 0, AXIS_WIDTH] : [6, 24, 0, 0],
      legend: { show: false },
      tzDate: (timeS) => tickDate(scene.data, timeS),
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: true, y: false, setScale: false, dist: 4 },
        sync: {
          key: group.key,
          filters: { pub: (type) => type === "mousemove" || type === "mouseleave" },
        },
        bind: { dblclick: () => null },
      },
      scales: {
        x: {
          time: scene.data.by_clock,
          range: () => [toX(scene, scene.view[0]), toX(scene, scene.view[1])],
        },
        y: { range: () => valueRange(scene, this.data) },
      },
      axes: [
        {
          ...axis,
          show: !isSpans,
          size: 24,
          space: () => tickSpace(scene),
          incrs: scene.data.by_clock ? undefined : TICK_STEPS,
          values: (_plot, ticks, _axis, _space, grainS) =>
            ticks.map((x) => timeText(scene.data, toTime(scene, x), grainS)),
        },
        { ...axis, show: !isSpans, size: AXIS_WIDTH, space: 28 },
      ],
      series: [
        {},
        ...(lines.length > 0 ? lines : [0]).map((line, i) => ({
          stroke: lineColour(scene, line),
          // Of two GPUs that do the same, the first would be hidden.
          width: lines.length === 2 && i === 0 ? 2.75 : 1.5,
          dash: isDashed(line) ? [6, 4] : undefined,
          points: { show: false },
        })),
      ],
      hooks: {
        drawAxes: [
          (plot) => paintSpins(plot, scene, this.data),
          (plot) => paintExtremes(plot, scene, this.data),
        ],
        draw: [
          (plot) => (isSpans ? paintSpans(plot, scene) : paintMarkers(plot, scene, this.data)),
        ],
        setCursor: [(plot) => this.showTooltip(plot)],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            if (width === 0) return;
            const [from, to] = [left, left + width].map((x) =>
              toTime(scene, plot.posToVal(x, "x")),
            );
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            group.zoom([from, to]);
          },
        ],
      },
    };
    const plot = new uPlot(options, [[]], this.frame);
    plot.over.addEventListener("dblclick", () => group.reset());
    return plot;
  }

  /** @param {uPlot} plot */
  showTooltip(plot) {
    const left = plot.cursor.left ?? -1;
    this.tooltip.hidden = left < 0 || !this.frame.matches(":hover, :focus-visible");
    if (this.tooltip.hidden) return;
    const timeMs = toTime(this.scene, plot.posToVal(left, "x"));
    this.tooltip.replaceChildren(...readingsAt(this.scene, this.data, timeMs));
    const isOnRight = left > plot.over.clientWidth / 2;
    this.tooltip.style.left = `${AXIS_WIDTH + left + (isOnRight ? -12 : 12)}px`;
    this.tooltip.style.translate = isOnRight ? "-100%" : "";
  }

  /** @param {number | null} timeMs */
  pointAt(timeMs) {
    if (this.plot === null) return;
    const left = timeMs === null ? -10 : this.plot.valToPos(toX(this.scene, timeMs), "x");
    this.plot.setCursor({ left, top: 10 });
  }

  destroy() {
    this.plot?.destroy();
    this.plot = null;
    this.root.remove();
  }
}
