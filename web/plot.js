/** @import { Range } from "./types" */
import { element } from "./dom.js";

// A mouse that moves less than this clicks.
const LEAST_SELECTION_PX = 4;

/** @typedef {{ left: number, top: number, width: number, height: number }} Box */

/** A canvas with a scale of time and one of values, under an area that follows the mouse. */
export class Plot {
  /**
   * Places are given as shares of the area's width.
   * @param {{ point(at: number | null): void, select(from: number, to: number): void, reset(): void }} mouse
   */
  constructor(mouse) {
    this.canvas = document.createElement("canvas");
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.cursor = element("div", "cursor");
    this.selection = element("div", "selection");
    this.cursor.hidden = this.selection.hidden = true;
    this.area = element("div", "area", this.selection, this.cursor);
    /** @type {Box} the area, in the canvas's pixels */
    this.box = { left: 0, top: 0, width: 1, height: 1 };
    /** @type {Range} */
    this.view = [0, 1];
    this.highest = 1;
    this.area.addEventListener("mousemove", (event) => mouse.point(this.placeOf(event)));
    this.area.addEventListener("mouseleave", () => mouse.point(null));
    this.area.addEventListener("dblclick", () => mouse.reset());
    this.followDrags(mouse.select);
  }

  /** @param {MouseEvent} event */
  placeOf(event) {
    const { left, width } = this.area.getBoundingClientRect();
    return Math.max(0, Math.min(1, (event.clientX - left) / width));
  }

  /** @param {(from: number, to: number) => void} select */
  followDrags(select) {
    const { area, selection } = this;
    /** @type {number | null} */
    let start = null;
    let [from, to] = [0, 0];
    area.addEventListener("pointerdown", (event) => {
      if (event.pointerType === "touch" || event.button !== 0) return;
      start = this.placeOf(event);
      area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => {
      if (start === null) return;
      const now = this.placeOf(event);
      [from, to] = [Math.min(start, now), Math.max(start, now)];
      selection.hidden = (to - from) * area.clientWidth < LEAST_SELECTION_PX;
      Object.assign(selection.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
    });
    area.addEventListener("pointerup", () => {
      if (!selection.hidden) select(from, to);
    });
    area.addEventListener("lostpointercapture", () => {
      start = null;
      selection.hidden = true;
    });
  }

  /**
   * Empties it for a new drawing. Sizes are in the page's pixels.
   * @param {{ width: number, height: number }} size
   * @param {Box} area
   * @param {Range} view
   * @param {number} highest
   */
  clear(size, area, view, highest) {
    /** @type {(length: number) => number} */
    const sharp = (length) => Math.round(length * devicePixelRatio);
    /** @type {(lengths: object) => object} */
    const styled = (lengths) =>
      Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));
    this.canvas.width = sharp(size.width);
    this.canvas.height = sharp(size.height);
    Object.assign(this.canvas.style, styled(size));
    Object.assign(this.area.style, styled(area));
    const { left, top, width, height } = area;
    this.box = { left: sharp(left), top: sharp(top), width: sharp(width), height: sharp(height) };
    this.view = view;
    this.highest = highest;
    this.context.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
  }

  /** @param {number} timeMs */
  x(timeMs) {
    const [from, to] = this.view;
    return this.box.left + (this.box.width * (timeMs - from)) / (to - from);
  }

  /** @param {number} value */
  y(value) {
    return this.box.top + this.box.height * (1 - value / this.highest);
  }

  /** @param {number} place */
  timeAt(place) {
    const [from, to] = this.view;
    return from + place * (to - from);
  }

  /** @param {number | null} place */
  showCursor(place) {
    this.cursor.hidden = place === null;
    this.cursor.style.left = `${100 * (place ?? 0)}%`;
  }
}
