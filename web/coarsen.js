/** @import { ChartData, Range, Series } from "./types" */

/**
 * The buckets in and around a view, joined until there are no more than `most`. Lines through more
 * buckets than there are pixels would fill the chart and hide each other. Extremes are kept.
 * @param {ChartData} data
 * @param {Range} view
 * @param {number} most
 * @returns {ChartData}
 */
export function coarsened(data, view, most) {
  const factor = Math.max(1, Math.round((view[1] - view[0]) / data.step_ms / most));
  const stepMs = data.step_ms * factor;
  const beginsMs = (Math.floor(view[0] / stepMs) - 1) * stepMs;
  const count = Math.ceil((view[1] - beginsMs) / stepMs) + 1;
  const skipped = (beginsMs - data.begins_ms) / data.step_ms;
  /** @type {(series: Series) => Series} */
  const joined = (series) => {
    /** @type {Series} */
    const made = { ...series, mean: [], below: [], above: [] };
    for (let bucket = 0; bucket < count; bucket++) {
      let [sum, parts, lowest, highest] = [0, 0, Number.POSITIVE_INFINITY, 0];
      // A view can be far longer than the data in it.
      const end = Math.min(skipped + (bucket + 1) * factor, series.mean.length);
      for (let i = Math.max(0, skipped + bucket * factor); i < end; i++) {
        const mean = series.mean[i];
        if (mean === null) continue;
        sum += mean;
        parts += 1;
        lowest = Math.min(lowest, mean - series.below[i]);
        highest = Math.max(highest, mean + series.above[i]);
      }
      made.mean.push(parts ? sum / parts : null);
      made.below.push(parts ? sum / parts - lowest : 0);
      made.above.push(parts ? highest - sum / parts : 0);
    }
    return made;
  };
  const panels = data.panels.map((panel) => ({ ...panel, series: panel.series.map(joined) }));
  return { ...data, begins_ms: beginsMs, step_ms: stepMs, count, panels };
}
