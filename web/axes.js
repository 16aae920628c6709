/** @import { Plot } from "./plot.js" */
/** @import { ChartData, Range, Scene } from "./types" */
import { timeText } from "./format.js";

/** Seconds between the ticks of a time axis. */
const TIME_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
  1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000, 31536000,
];
const VALUE_SPACE_PX = 28;
const LABEL_GAP_PX = 5;

/**
 * The multiples of `step` in a range.
 * @param {Range} range
 * @param {number} step
 */
function multiples([from, to], step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * Times that are round on the clocks of the data's zone, or else counted from the start.
 * @param {ChartData} data
 * @param {Range} view
 * @param {number} stepMs
 */
function timeTicks(data, view, stepMs) {
  const zones = data.by_clock ? data.zones : [{ from_ms: 0, offset_ms: -data.origin_ms }];
  const ticks = zones.flatMap(({ from_ms, offset_ms }, i) => {
    const from = i === 0 ? view[0] : Math.max(view[0], from_ms);
    const to = Math.min(view[1], (zones[i + 1]?.from_ms ?? Number.POSITIVE_INFINITY) - 1);
    return multiples([from + offset_ms, to + offset_ms], stepMs).map((tick) => tick - offset_ms);
  });
  // Where the clocks change, two could stand too close for their labels.
  return ticks.filter((tick, i) => i === 0 || tick - ticks[i - 1] > 0.9 * stepMs);
}

/**
 * @param {Plot} plot
 * @param {Scene} scene
 * @returns {[number, string][]}
 */
function timeLabels({ box, view }, { data }) {
  const lengthS = (view[1] - view[0]) / 1000;
  const longest = timeText(data, view[1], lengthS / 20);
  const space = (12 + 6 * Math.max(6, longest.length)) * devicePixelRatio;
  const leastS = (lengthS * space) / box.width;
  const stepS = TIME_STEPS.find((step) => step >= leastS) ?? Math.ceil(leastS);
  return timeTicks(data, view, stepS * 1000).map((tick) => [tick, timeText(data, tick, stepS)]);
}

/**
 * @param {Plot} plot
 * @returns {[number, string][]}
 */
function valueLabels({ box, highest }) {
  const least = (highest * VALUE_SPACE_PX * devicePixelRatio) / box.height;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 2.5, 5].find((factor) => factor * decade >= least) ?? 10);
  const digits = { maximumSignificantDigits: 6 };
  return multiples([0, highest], step).map((tick) => [tick, tick.toLocaleString("en", digits)]);
}

/**
 * The grid, and its labels.
 * @param {Plot} plot
 * @param {Scene} scene
 */
export function paintAxes(plot, scene) {
  const { context } = plot;
  const { left, top, width, height } = plot.box;
  const thickness = Math.max(1, Math.round(devicePixelRatio));
  const gap = LABEL_GAP_PX * devicePixelRatio;
  const [grid, quiet] = [scene.colour("grid"), scene.colour("quiet")];

  context.textAlign = "center";
  context.textBaseline = "top";
  for (const [timeMs, text] of timeLabels(plot, scene)) {
    const x = Math.round(plot.x(timeMs));
    context.fillStyle = grid;
    context.fillRect(x, top, thickness, height);
    context.fillStyle = quiet;
    const half = context.measureText(text).width / 2;
    if (x + half <= plot.canvas.width) context.fillText(text, x, top + height + gap);
  }
  context.textAlign = "right";
  context.textBaseline = "middle";
  for (const [value, text] of valueLabels(plot)) {
    const y = Math.round(plot.y(value));
    context.fillStyle = grid;
    context.fillRect(left, y, width, thickness);
    context.fillStyle = quiet;
    context.fillText(text, left - gap, y, left - gap);
  }
}
