// A chart's figures as text: those at the cursor, and a live chart's legend.
/** @import { PanelData, Scene } from "./types" */
import { element } from "./dom.js";
import { eventTone, timeText, valueText } from "./format.js";
import { isDashed, isShown } from "./paint.js";

/**
 * @param {number} line
 * @param {string} name
 */
export function lineLabel(line, name) {
  const swatch = element("i", `swatch line-${line % 8}${isDashed(line) ? " dashed" : ""}`);
  return element("span", "line-label", swatch, name);
}

/**
 * @param {Scene} scene
 * @param {PanelData} panel
 */
function shownSeries(scene, panel) {
  return panel.series
    .filter((series) => isShown(scene, series))
    .map((series) => ({
      ...series,
      label: lineLabel(series.line, series.name ?? scene.data.lines[series.line]),
    }));
}

/**
 * @param {Scene} scene
 * @param {PanelData} panel
 * @param {number} timeMs
 */
export function readingsAt(scene, panel, timeMs) {
  const { data, view } = scene;
  const i = Math.floor((timeMs - data.begins_ms) / data.step_ms);
  const rows = [element("b", "", timeText(data, timeMs, Math.min(1, data.step_ms / 1000)))];
  const unit = panel.unit === "%" ? "%" : ` ${panel.unit}`;
  for (const { label, mean, below, above } of shownSeries(scene, panel)) {
    const value = mean[i] ?? null;
    const [low, high] =
      value === null
        ? []
        : [value - below[i], value + above[i]].map((stored) => valueText(panel, stored));
    const text = value === null ? ": no reading" : `: ${valueText(panel, value)}${unit}`;
    const spread = low === high ? null : element("span", "quiet", ` (${low} to ${high})`);
    rows.push(element("div", "", label, text, spread));
  }
  const since = timeMs - data.range[0];
  const spans = data.spans.filter(({ periods }) =>
    periods.some(([after, length]) => after <= since && since <= after + length),
  );
  if (spans.length > 0)
    rows.push(element("div", "quiet", `in ${spans.map((span) => span.name).join(", ")}`));
  const near = data.events.filter(
    (event) => Math.abs(event.time_ms - timeMs) < (view[1] - view[0]) / 100,
  );
  return [
    ...rows,
    ...near.slice(0, 4).map((event) => element("div", eventTone(event), event.message)),
  ];
}

/**
 * @param {Scene} scene
 * @param {PanelData} panel
 */
export function legendOf(scene, panel) {
  return shownSeries(scene, panel).flatMap(({ label, legend, name }) => {
    if (!legend) return name ? [label] : [];
    if (legend.last === null && legend.mean === null)
      return [element("span", "", label, ": no reading")];
    const recent = ` mean ${valueText(panel, legend.mean)}, max ${valueText(panel, legend.max)}`;
    const last = element("b", "", valueText(panel, legend.last));
    return [element("span", "", label, ": ", last, element("span", "quiet", recent))];
  });
}
