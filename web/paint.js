// What is drawn between a chart's axes.
/** @import { Plot } from "./plot.js" */
/** @import { PanelData, Scene, Series } from "./types" */
import { eventTone } from "./format.js";

const COLOURS = 8;
export const LEGEND_MS = 60e3;

/**
 * @param {Scene} scene
 * @param {number} line
 */
export function lineColour(scene, line) {
  return scene.colour(`line-${line % COLOURS}`);
}

/**
 * @param {Scene} scene
 * @param {Series} series
 */
export function isShown(scene, series) {
  return series.name !== undefined || !scene.hidden.has(series.line);
}

/**
 * Lines past the palette are told apart by dashes.
 * @param {number} line
 */
export function isDashed(line) {
  return line >= COLOURS;
}

/**
 * @param {Plot} plot
 * @param {(context: CanvasRenderingContext2D, at: (timeMs: number) => number) => void} paint
 */
function paintInside(plot, paint) {
  const { context, box } = plot;
  context.save();
  context.beginPath();
  // A line along the floor keeps its whole width.
  context.rect(box.left, box.top, box.width, box.height + 2 * devicePixelRatio);
  context.clip();
  context.textAlign = "left";
  paint(context, (timeMs) => plot.x(timeMs));
  context.restore();
}

/**
 * The means, with a break wherever there is no reading.
 * @param {Plot} plot
 * @param {Scene} scene
 * @param {PanelData} panel
 */
export function paintLines(plot, scene, panel) {
  const { begins_ms, step_ms } = scene.data;
  // One bucket more on each side carries the line to the edge.
  const [first, last] = scene.view.map((timeMs) => Math.floor((timeMs - begins_ms) / step_ms));
  paintInside(plot, (context, at) => {
    context.lineJoin = "round";
    panel.series.forEach((series, place) => {
      if (!isShown(scene, series)) return;
      context.beginPath();
      let isBroken = true;
      for (let i = Math.max(0, first - 1); i <= Math.min(last + 1, series.mean.length - 1); i++) {
        const value = series.mean[i];
        if (value !== null) {
          const [x, y] = [at(begins_ms + (i + 0.5) * step_ms), plot.y(value * panel.scale)];
          if (isBroken) context.moveTo(x, y);
          else context.lineTo(x, y);
        }
        isBroken = value === null;
      }
      // Of two GPUs that do the same, the first would be hidden.
      const width = panel.series.length === 2 && place === 0 ? 2.75 : 1.5;
      context.lineWidth = width * devicePixelRatio;
      context.setLineDash(isDashed(series.line) ? [6, 4].map((px) => px * devicePixelRatio) : []);
      context.strokeStyle = lineColour(scene, series.line);
      context.stroke();
    });
  });
}

/**
 * Each bucket from its lowest reading to its highest, never thinner than a line, so that a spike
 * of one reading shows at any zoom.
 * @param {Plot} plot
 * @param {Scene} scene
 * @param {PanelData} panel
 */
export function paintExtremes(plot, scene, panel) {
  const { begins_ms, step_ms } = scene.data;
  const shown = panel.series.filter((series) => isShown(scene, series));
  const least = 2 * devicePixelRatio;
  /** @param {number} stored */
  const heightOf = (stored) => plot.y(stored * panel.scale);
  paintInside(plot, (context, at) => {
    const width = at(begins_ms + step_ms) - at(begins_ms);
    // The shadings of many lines would add up to mud, so they share one in grey.
    const isShared = shown.length > 2;
    context.globalAlpha = 0.25;
    context.beginPath();
    for (const { line, mean, below, above } of shown) {
      mean.forEach((value, i) => {
        // A lone bucket has no line to show it.
        const isLone = mean[i - 1] == null && mean[i + 1] == null;
        if (value === null || (below[i] + above[i] === 0 && !isLone)) return;
        const top = heightOf(value + above[i]);
        const height = Math.max(isLone ? 2 * least : 0, heightOf(value - below[i]) - top);
        context.rect(at(begins_ms + i * step_ms), top, Math.max(width, least), height);
      });
      if (isShared) continue;
      context.fillStyle = lineColour(scene, line);
      context.fill();
      context.beginPath();
    }
    context.fillStyle = scene.colour("quiet");
    context.fill();
  });
}

/**
 * The times in which utilization overstates the work.
 * @param {Plot} plot
 * @param {Scene} scene
 * @param {PanelData} panel
 */
export function paintSpins(plot, scene, panel) {
  if (panel.id !== "utilization_pct") return;
  const { top, height, left, width } = plot.box;
  paintInside(plot, (context, at) => {
    const bands = scene.spins
      .map(([from, to]) => [Math.max(left, at(from)), Math.min(left + width, at(to))])
      .filter(([from, to]) => to > from);
    if (bands.length === 0) return;
    context.fillStyle = scene.colour("spin");
    for (const [from, to] of bands) context.fillRect(from, top, Math.max(1, to - from), height);
    const [from] = bands.reduce((a, b) => (b[1] - b[0] > a[1] - a[0] ? b : a));
    const needed = context.measureText("spinning").width + 8 * devicePixelRatio;
    context.fillStyle = scene.colour("text");
    context.textBaseline = "middle";
    const x = Math.min(from, left + width - needed) + 4 * devicePixelRatio;
    context.fillText("spinning", x, top + height / 2);
  });
}

/**
 * Events, where spans begin, and where a legend's last minute does.
 * @param {Plot} plot
 * @param {Scene} scene
 * @param {PanelData} panel
 */
export function paintMarkers(plot, scene, panel) {
  const { data, view } = scene;
  const { top, height, left, width } = plot.box;
  paintInside(plot, (context, at) => {
    /** @type {(timesMs: number[], colour: string, dash: number[]) => void} */
    const rule = (timesMs, colour, dash) => {
      context.beginPath();
      for (const timeMs of timesMs) {
        context.moveTo(Math.round(at(timeMs)) + 0.5, top);
        context.lineTo(Math.round(at(timeMs)) + 0.5, top + height);
      }
      context.setLineDash(dash.map((length) => length * devicePixelRatio));
      context.lineWidth = devicePixelRatio;
      context.strokeStyle = scene.colour(colour);
      context.stroke();
    };
    /** @param {number} timeMs */
    const isInView = (timeMs) => view[0] <= timeMs && timeMs <= view[1];
    for (const { periods } of data.spans) {
      const starts = periods.map(([after]) => data.range[0] + after).filter(isInView);
      if (starts.length <= 24) rule(starts, "quiet", [1, 3]);
    }
    if (panel.series.some((series) => series.legend))
      rule([data.range[1] - LEGEND_MS], "quiet", [5, 4]);
    const events = data.events.filter((event) => isInView(event.time_ms));
    for (const event of events) rule([event.time_ms], eventTone(event), [4, 2]);
    context.textBaseline = "top";
    // Labels that would overlap go in the rows below.
    const freeFrom = [left, left, left];
    for (const event of events.toSorted((a, b) => a.time_ms - b.time_ms)) {
      const needed = context.measureText(event.kind).width + 8 * devicePixelRatio;
      const x = Math.min(at(event.time_ms), left + width - needed);
      const row = freeFrom.findIndex((edge) => edge <= x);
      if (row < 0) continue;
      const y = top + (1 + 13 * row) * devicePixelRatio;
      context.setLineDash([]);
      context.lineWidth = 3 * devicePixelRatio;
      context.strokeStyle = scene.colour("back");
      context.strokeText(event.kind, x + 4 * devicePixelRatio, y);
      context.fillStyle = scene.colour(eventTone(event));
      context.fillText(event.kind, x + 4 * devicePixelRatio, y);
      freeFrom[row] = x + needed;
    }
  });
}

export const LANE_HEIGHT = 20;

/**
 * A lane for each name.
 * @param {Plot} plot
 * @param {Scene} scene
 */
export function paintSpans(plot, scene) {
  const { top, left } = plot.box;
  const lane = LANE_HEIGHT * devicePixelRatio;
  paintInside(plot, (context, at) => {
    context.textBaseline = "middle";
    scene.data.spans.forEach(({ name, periods }, row) => {
      const needed = context.measureText(name).width + 8 * devicePixelRatio;
      /** @type {number[]} */
      const labelsAt = [];
      context.fillStyle = scene.colour("span");
      for (const [after, length] of periods) {
        const from = Math.max(left - 1, at(scene.data.range[0] + after));
        const to = at(scene.data.range[0] + after + length);
        if (to < left || from > left + plot.box.width) continue;
        context.fillRect(
          from,
          top + row * lane,
          Math.max(2, to - from - 1),
          lane - 2 * devicePixelRatio,
        );
        if (labelsAt.length === 0 || (to - from >= needed && from >= labelsAt[0] + needed))
          labelsAt.push(from);
      }
      context.fillStyle = scene.colour("text");
      for (const x of labelsAt) {
        const inside = Math.min(x, left + plot.box.width - needed);
        context.fillText(name, inside + 4 * devicePixelRatio, top + (row + 0.47) * lane);
      }
    });
  });
}
