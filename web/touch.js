/** @import { Range } from "./types" */

// A finger that moves less than this taps, which reads the chart.
const LEAST_DRAG_PX = 8;

/**
 * Lets one finger pan a chart and two pinch it: the time under each finger stays under it.
 * @param {HTMLElement} frame outlasts the plot in it, which may be made anew during a gesture
 * @param {{ view(): Range, area(): DOMRect, move(view: Range): void, settle(): void }} chart
 */
export function followFingers(frame, chart) {
  /** @type {Map<number, { startX: number, x: number }>} */
  const fingers = new Map();
  let startView = chart.view();
  let hasMoved = false;
  const startAfresh = () => {
    startView = chart.view();
    for (const finger of fingers.values()) finger.startX = finger.x;
  };

  frame.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    frame.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, { startX: event.clientX, x: event.clientX });
    startAfresh();
  });

  frame.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger) return;
    finger.x = event.clientX;
    hasMoved ||= Math.abs(finger.x - finger.startX) >= LEAST_DRAG_PX;
    if (!hasMoved) return;
    const [one, other = one] = fingers.values();
    const { left, width } = chart.area();
    /** @type {(pixels: number) => number} */
    const apart = (pixels) => Math.max(4 * LEAST_DRAG_PX, Math.abs(pixels));
    const startMs = startView[1] - startView[0];
    const lengthMs = (startMs * apart(one.startX - other.startX)) / apart(one.x - other.x);
    const heldMs = startView[0] + (startMs * ((one.startX + other.startX) / 2 - left)) / width;
    const from = heldMs - (lengthMs * ((one.x + other.x) / 2 - left)) / width;
    chart.move([from, from + lengthMs]);
  });

  /** @param {PointerEvent} event */
  const lift = (event) => {
    if (!fingers.delete(event.pointerId)) return;
    startAfresh();
    if (fingers.size > 0 || !hasMoved) return;
    hasMoved = false;
    chart.settle();
  };
  frame.addEventListener("pointerup", lift);
  frame.addEventListener("pointercancel", lift);
}
