/** @import { FlameData, FlameView, Range } from "./types" */
/** @import { Box } from "./flame_tree.js" */
import { button, element, renderIfChanged } from "./dom.js";
import { childrenOf, lineOf, pathOf, tally, treeOf } from "./flame_tree.js";
import { durationText } from "./format.js";
import { remember, remembered } from "./remembered.js";

/** A share from fewer samples than this can be wrong by more than 20 points. */
const FEWEST_SAMPLES = 25;
const FEWEST_OF_FRAME = 10;
const NARROWEST_SHARE = 0.004;
/** A narrower frame of a library shows no more of that, which would add only height. */
const NARROWEST_LIBRARY = 0.03;
const MOST_ROWS = 16;
const MOST_CALLERS = 3;

/** @type {Record<FlameView, { title: string, about: string, whole: string, none: string }>} */
const VIEWS = {
  idle: {
    title: "GPU waited",
    about: "Where the code stood while a GPU was wholly idle, in GPU time.",
    whole: "the wholly idle time",
    none: "No sample in this view fell in a wholly idle stretch.",
  },
  host: {
    title: "Host time",
    about: "Where the host's time went during the work. The GPU may have been busy meanwhile.",
    whole: "the host's time",
    none: "No sample in this view found the host at work.",
  },
  workers: {
    title: "Loader workers",
    about: "Where the loader's workers spent their time while they made batches.",
    whole: "the workers' time",
    none: "No sample in this view found a worker making a batch.",
  },
};
const VIEW_IDS = /** @type {FlameView[]} */ (Object.keys(VIEWS));

const HINT =
  "A frame is as wide as its time, below its caller, and in the order of the source. Click it to " +
  "zoom in, which also unfolds a library. On a focused frame, the arrows move, Enter zooms and 0 resets.";

/** @param {number} count */
function samplesText(count) {
  return `${count.toLocaleString("en")} sample${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
function shareText(share) {
  return `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
}

/** @param {Box} box */
function nameOf({ name, file }) {
  if (name !== "<module>" || !file || file.own || !file.name.endsWith(".py")) return name;
  return file.name.replace(/(\/__init__)?\.py$/, "").replaceAll("/", ".");
}

/**
 * @param {Box} box
 * @param {"name" | "path"} length
 */
function placeOf(box, length) {
  const line = lineOf(box);
  return box.file?.[length] ? `${box.file[length]}${line ? `:${line}` : ""}` : "";
}

/** A flame graph of the time that the charts show. */
export class Flame {
  /** @param {HTMLElement} strip a chart to zoom by, so that both are in sight */
  constructor(strip) {
    /** @type {FlameData | null} */
    this.data = null;
    /** @type {Range | null} */
    this.range = null;
    /** @type {FlameView | undefined} */
    this.chosen = remembered().flameView;
    /** @type {FlameView} */
    this.view = "host";
    /** @type {string[]} the keys that lead to the frame that is zoomed into */
    this.opened = [];
    /** @type {Map<string, { box: Box, row: number, bar: HTMLElement }>} by their paths */
    this.bars = new Map();
    /** @type {string | null} */
    this.pointed = null;
    /** the bar that Tab leads to */
    this.current = "";
    this.wholeMs = 0;

    this.switches = VIEW_IDS.map((id) => button(VIEWS[id].title, () => this.choose(id), false));
    this.about = element("p", "flame-about");
    this.warning = element("p", "flame-warning");
    this.graph = element("div", "flame-graph");
    this.graph.role = "tree";
    this.graph.ariaLabel = "Flame graph";
    this.graph.addEventListener("keydown", (event) => this.press(event));
    this.graph.addEventListener("pointerleave", () => this.pointAt(null));
    this.readout = element("div", "flame-readout");
    const key = element(
      "div",
      "legend",
      element("span", "", element("i", "chip own"), "your code"),
      element("span", "", element("i", "chip library"), "libraries"),
    );
    this.figure = element("div", "", this.readout, this.graph, key, element("p", "quiet", HINT));
    const heading = element("h2", "", "Python stacks", element("span", "quiet", " in this view"));
    this.root = element(
      "section",
      "flame",
      element("div", "toolbar", heading, element("div", "buttons", ...this.switches)),
      strip,
      this.about,
      this.warning,
      this.figure,
    );
    this.root.hidden = true;
  }

  /** @param {FlameData | null} data */
  setData(data) {
    this.data = data;
    this.root.hidden = data === null;
    this.draw();
  }

  /** @param {Range} range */
  setRange(range) {
    this.range = range;
    this.draw();
  }

  /** @param {FlameView} view */
  choose(view) {
    this.chosen = view;
    remember({ flameView: view });
    this.draw();
  }

  /**
   * The reader's choice, or else the one with the substance, as far as the range has samples of it.
   * @param {FlameData} data
   * @param {Range} range
   */
  viewFor(data, range) {
    if (this.chosen && (this.chosen !== "workers" || data.views.workers.nodes.length > 0))
      return this.chosen;
    const other = data.first === "idle" ? "host" : "idle";
    const [own, others] = [data.views[data.first], data.views[other]].map((of) => tally(of, range));
    return own.count < FEWEST_SAMPLES && others.count > own.count ? other : data.first;
  }

  draw() {
    const { data, range } = this;
    if (!data || !range) return;
    const view = this.viewFor(data, range);
    if (view !== this.view) this.opened = [];
    this.view = view;
    VIEW_IDS.forEach((id, i) => {
      this.switches[i].ariaPressed = String(id === view);
      this.switches[i].hidden = id === "workers" && data.views.workers.nodes.length === 0;
    });
    const { nodes, count, ms, waitedMs } = tally(data.views[view], range);
    const waits = ` Its waits for the GPU, ${shareText(waitedMs / ms)} of its time, are left out.`;
    const about = `${VIEWS[view].about}${waitedMs > 0 ? waits : ""} `;
    renderIfChanged(this.about, [about, count], () => [
      new Text(about),
      element("b", "", `${samplesText(count)}.`),
    ]);
    const few = count < FEWEST_SAMPLES ? "That is too few to name a line by: zoom out." : "";
    const warning = count === 0 ? VIEWS[view].none : few;
    renderIfChanged(this.warning, warning, () => (warning ? [new Text(warning)] : []));
    this.graph.classList.toggle("unsure", count < FEWEST_SAMPLES);
    this.figure.hidden = count === 0;
    this.wholeMs = ms;
    this.layOut(treeOf(data, nodes, this.opened));
  }

  /** @param {Box} root */
  layOut(root) {
    const callers = [root];
    for (const key of this.opened) {
      const next = callers[callers.length - 1].children.get(key);
      if (!next) break;
      callers.push(next);
    }
    const top = /** @type {Box} */ (callers.pop());
    callers.splice(1, callers.length - MOST_CALLERS);
    const hadFocus = this.graph.contains(document.activeElement);
    const old = this.bars;
    this.bars = new Map();
    let rows = 0;
    /** @type {(box: Box, row: number, left: number, width: number) => HTMLElement} */
    const put = (box, row, left, width) => {
      const id = pathOf(box).join("\n");
      const bar = old.get(id)?.bar ?? this.newBar(id, box);
      old.delete(id);
      this.bars.set(id, { box, row, bar });
      bar.className = `bar ${!box.file ? "root" : box.file.own ? "own" : "library"}`;
      bar.style.cssText = `--row: ${row}; left: ${100 * left}%; width: ${100 * width}%`;
      bar.ariaLevel = String(row + 1);
      bar.ariaLabel = `${nameOf(box)} ${placeOf(box, "name")}: ${this.figuresOf(box)}`;
      rows = Math.max(rows, row + 1);
      return bar;
    };
    /** @type {(box: Box, row: number, left: number) => void} */
    const putTree = (box, row, left) => {
      const bar = put(box, row, left, box.ms / top.ms);
      let next = left;
      for (const child of childrenOf(box)) {
        const width = child.ms / top.ms;
        const isSliver = box.ms / top.ms < NARROWEST_LIBRARY && !box.file?.own && !child.file?.own;
        if (row + 1 === MOST_ROWS || isSliver) bar.classList.add("cut");
        else if (width >= NARROWEST_SHARE) putTree(child, row + 1, next);
        next += width;
      }
    };
    for (const [row, box] of callers.entries()) put(box, row, 0, 1).classList.add("caller");
    if (top.ms > 0) putTree(top, callers.length, 0);
    for (const { bar } of old.values()) bar.remove();
    [...this.bars.values()].forEach(({ bar }, i) => {
      if (this.graph.children[i] !== bar) this.graph.insertBefore(bar, this.graph.children[i]);
    });
    this.graph.style.setProperty("--rows", String(rows));
    this.moveTo(this.bars.has(this.current) ? this.current : pathOf(top).join("\n"), hadFocus);
  }

  /**
   * @param {string} id
   * @param {Box} box
   */
  newBar(id, box) {
    const file = nameOf(box) === box.name ? (box.file?.name ?? "") : "module";
    const place = element("span", "place", ` ${box.file?.own ? placeOf(box, "name") : file}`);
    const bar = element("div", "", element("span", "label", nameOf(box), place));
    bar.role = "treeitem";
    bar.addEventListener("click", () => this.open(id));
    bar.addEventListener("pointermove", () => this.pointAt(id));
    bar.addEventListener("focus", () => this.moveTo(id, false));
    return bar;
  }

  /** @param {string} id */
  open(id) {
    const box = this.bars.get(id)?.box;
    this.opened = box ? pathOf(box) : [];
    this.current = id;
    this.pointed = null;
    this.draw();
  }

  /**
   * @param {string} id
   * @param {boolean} takesFocus
   */
  moveTo(id, takesFocus) {
    this.current = id;
    for (const [each, { bar }] of this.bars) bar.tabIndex = each === id ? 0 : -1;
    if (takesFocus) this.bars.get(id)?.bar.focus({ preventScroll: true });
    this.pointAt(this.pointed);
  }

  /** @param {Box} box */
  figuresOf({ ms, count }) {
    const share = `${shareText(ms / this.wholeMs)} of ${VIEWS[this.view].whole}`;
    return `${durationText(ms)}, ${share}, ${samplesText(count)}`;
  }

  /** @param {string | null} id nothing for the current one */
  pointAt(id) {
    this.pointed = id;
    const box = (this.bars.get(id ?? this.current) ?? this.bars.get(this.current))?.box;
    const few = box && box.count < FEWEST_OF_FRAME ? ", which is too few to go by" : "";
    const texts = box ? [box.name, placeOf(box, "path"), this.figuresOf(box) + few] : [];
    renderIfChanged(this.readout, texts, () => [
      element("div", "", element("b", "", texts[0] ?? ""), " ", texts[1] ?? ""),
      element("div", "quiet", texts[2] ?? ""),
    ]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const here = this.bars.get(this.current);
    if (!here || event.ctrlKey || event.metaKey || event.altKey) return;
    const bars = [...this.bars];
    const at = bars.findIndex(([id]) => id === this.current);
    const [before, after] = [bars.slice(0, at), bars.slice(at + 1)];
    const end = after.findIndex(([, { row }]) => row <= here.row);
    const below = after.slice(0, end < 0 ? undefined : end);
    /** @type {Record<string, (typeof bars)[number] | undefined>} */
    const neighbours = {
      ArrowLeft: before.findLast(([, { row }]) => row === here.row),
      ArrowRight: after.find(([, { row }]) => row === here.row),
      ArrowUp: before.findLast(([, { row }]) => row < here.row),
      ArrowDown: below.sort(([, a], [, b]) => b.box.ms - a.box.ms)[0],
    };
    this.pointed = null;
    if (event.key in neighbours) {
      neighbours[event.key]?.[1].bar.focus();
    } else if (["Enter", " "].includes(event.key)) {
      this.open(this.current);
    } else if (["0", "Escape"].includes(event.key)) {
      this.open("");
    } else {
      return;
    }
    event.preventDefault();
  }
}
