/** @import { ChartData, PanelData } from "./types" */

/** @param {number} number */
function twoDigits(number) {
  return String(Math.floor(number)).padStart(2, "0");
}

/**
 * A time whose UTC fields are what the clocks of the data's zone showed. The page's other text was
 * made in that zone, and not in the browser's.
 * @param {ChartData} data
 * @param {number} timeMs
 */
function wallClock(data, timeMs) {
  const zone = data.zones.findLast((each) => each.from_ms <= timeMs) ?? data.zones[0];
  return new Date(timeMs + zone.offset_ms);
}

/**
 * The name of the colour, and of the class, in which an event is shown.
 * @param {ChartData["events"][number]} event
 */
export function eventTone(event) {
  return event.kind === "recovered" ? "good" : "bad";
}

/**
 * The time of day, or the time since the start, as fine as `grainS` needs.
 * @param {ChartData} data
 * @param {number} timeMs
 * @param {number} grainS
 */
export function timeText(data, timeMs, grainS) {
  const decimals = grainS >= 1 ? 0 : grainS >= 0.1 ? 1 : grainS >= 0.01 ? 2 : 3;
  const ms = Math.round(data.by_clock ? timeMs : Math.max(0, timeMs - data.origin_ms));
  const fraction = decimals
    ? `.${String(ms % 1000)
        .padStart(3, "0")
        .slice(0, decimals)}`
    : "";
  if (data.by_clock) {
    const date = wallClock(data, ms);
    const day = date.toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
    const minute = `${twoDigits(date.getUTCHours())}:${twoDigits(date.getUTCMinutes())}`;
    const time = grainS >= 60 ? minute : `${minute}:${twoDigits(date.getUTCSeconds())}${fraction}`;
    if (grainS >= 86400) return day;
    return data.whole[1] - data.whole[0] > 86400e3 ? `${day} ${time}` : time;
  }
  const s = Math.floor(ms / 1000);
  const hours = Math.floor(s / 3600);
  if (grainS >= 3600)
    return hours >= 24 ? `${Math.floor(hours / 24)}d ${hours % 24}h` : `${hours}h`;
  const minutes = hours ? `${hours}:${twoDigits((s / 60) % 60)}` : Math.floor(s / 60);
  return `${minutes}:${twoDigits(s % 60)}${fraction}`;
}

/**
 * @param {PanelData} panel
 * @param {number | null} stored
 */
export function valueText(panel, stored) {
  if (stored === null) return "–";
  const digits = { minimumFractionDigits: panel.decimals, maximumFractionDigits: panel.decimals };
  return (stored * panel.scale).toLocaleString("en", digits);
}

/** @param {number} ms */
export function durationText(ms) {
  if (ms < 1000) return `${ms} ms`;
  const [length, unit] = ms < 120e3 ? [1e3, "s"] : ms < 7200e3 ? [60e3, "min"] : [3600e3, "h"];
  return `${(ms / length).toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
}
