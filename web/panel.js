/** @import { Charts } from "./charts.js" */
/** @import { PanelData, Scene } from "./types" */
import { paintAxes } from "./axes.js";
import { element } from "./dom.js";
import {
  isShown,
  LANE_HEIGHT,
  paintExtremes,
  paintLines,
  paintMarkers,
  paintSpans,
  paintSpins,
} from "./paint.js";
import { Plot } from "./plot.js";
import { legendOf, readingsAt } from "./readout.js";
import { followFingers } from "./touch.js";

const CHART_HEIGHT = 170;
const MARGIN = { left: 52, top: 6, right: 24, bottom: 24 };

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
 */
function highestValue(scene, panel) {
  if (panel.unit === "%") return 104;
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
  return Math.max(highest * 1.08, limit * 1.04) || 1;
}

/** One chart, with its title, legend and tooltip. */
export class Panel {
  /**
   * @param {Scene} scene
   * @param {PanelData} data
   * @param {Pick<Charts, "pointAt" | "zoom" | "moveTo" | "settle" | "reset">} group the charts that it is linked with
   * @param {number} height
   */
  constructor(scene, data, group, height = CHART_HEIGHT) {
    this.height = height;
    this.scene = scene;
    this.data = data;
    this.heading = element("h3", "");
    this.legend = element("div", "legend");
    this.tooltip = element("div", "tooltip");
    this.tooltip.hidden = true;
    this.tooltip.role = "status";
    /** @type {Plot} */
    this.plot = new Plot({
      point: (place) => group.pointAt(place),
      select: (from, to) => group.zoom([this.plot.timeAt(from), this.plot.timeAt(to)]),
      reset: () => group.reset(),
    });
    this.frame = element("div", "frame", this.plot.canvas, this.plot.area, this.tooltip);
    this.root = element("div", "panel", this.heading, this.frame, this.legend);
    this.root.dataset.metric = data.id;
    /** @type {number | null} a share of the width */
    this.pointed = null;
    this.width = 600;
    this.frame.addEventListener("blur", () => group.pointAt(null));
    followFingers(this.frame, {
      view: () => scene.view,
      area: () => this.plot.area.getBoundingClientRect(),
      move: (view) => group.moveTo(view),
      settle: () => group.settle(),
    });
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.paint()));
    this.observer.observe(this.root);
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
    this.frame.dataset.view = scene.view.join(" ");
    this.frame.dataset.stepMs = String(scene.data.step_ms);
    this.paint();
  }

  paint() {
    const { plot, scene, data } = this;
    const size = this.size();
    const { left, top, right, bottom } =
      data === SPAN_PANEL ? { ...MARGIN, top: 0, bottom: 0 } : MARGIN;
    const width = Math.max(1, size.width - left - right);
    const area = { left, top, width, height: size.height - top - bottom };
    plot.clear(size, area, scene.view, highestValue(scene, data));
    if (data === SPAN_PANEL) {
      paintSpans(plot, scene);
    } else {
      paintAxes(plot, scene);
      for (const paint of [paintSpins, paintExtremes, paintLines, paintMarkers])
        paint(plot, scene, data);
    }
    this.pointAt(this.pointed);
  }

  /** @param {number | null} place */
  pointAt(place) {
    const { plot, tooltip } = this;
    this.pointed = place;
    plot.showCursor(place);
    tooltip.hidden = place === null || !this.frame.matches(":hover, :focus-visible");
    if (place === null || tooltip.hidden) return;
    tooltip.replaceChildren(...readingsAt(this.scene, this.data, plot.timeAt(place)));
    const isOnRight = place > 0.5;
    const left = MARGIN.left + place * plot.area.clientWidth;
    tooltip.style.left = `${left + (isOnRight ? -12 : 12)}px`;
    tooltip.style.translate = isOnRight ? "-100%" : "";
  }

  destroy() {
    this.observer.disconnect();
    this.root.remove();
  }
}
