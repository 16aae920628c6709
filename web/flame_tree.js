// The samples of a stretch of time, gathered into a tree of frames.
/** @import { FlameData, FlameFile, FlameSamples, Range } from "./types" */

/**
 * @typedef {object} Box
 * @property {string} key the same for the same stack, whatever the data
 * @property {Box | null} parent
 * @property {string} name
 * @property {FlameFile | null} file nothing for the root
 * @property {Map<number, number>} lines the ms at each
 * @property {number} ms
 * @property {number} count of samples
 * @property {Map<string, Box>} children
 */

/**
 * @param {Box | null} parent
 * @param {string} key
 * @param {string} name
 * @param {FlameFile | null} file
 * @returns {Box}
 */
function newBox(parent, key, name, file) {
  return { key, parent, name, file, lines: new Map(), ms: 0, count: 0, children: new Map() };
}

/**
 * The time and the number of samples at each node.
 * @param {FlameSamples} samples
 * @param {Range} range
 */
export function tally(samples, [from, to]) {
  /** @type {Map<number, { ms: number, count: number }>} */
  const nodes = new Map();
  let timeMs = 0;
  let count = 0;
  let ms = 0;
  let waitedMs = 0;
  samples.nodes.forEach((node, i) => {
    timeMs += samples.gaps_ms[i];
    if (timeMs < from || timeMs > to) return;
    const weightMs = samples.weights_ms[i];
    ms += weightMs;
    if (node < 0) {
      waitedMs += weightMs;
      return;
    }
    count += 1;
    const sum = nodes.get(node) ?? { ms: 0, count: 0 };
    nodes.set(node, { ms: sum.ms + weightMs, count: sum.count + 1 });
  });
  return { nodes, count, ms, waitedMs };
}

/**
 * Outermost first.
 * @param {FlameData} data
 * @param {number} node
 */
function framesOf(data, node) {
  const frames = [];
  for (let at = node; at > 0; at = data.nodes[at - 1][0]) {
    const [, name, file, line] = data.nodes[at - 1];
    frames.push({ name: data.functions[name], file: data.files[file], line });
  }
  return frames.reverse();
}

/**
 * The user's frames are told apart by line, and a library's only by function. Of the library
 * frames that follow one another only the first is kept, unless that one is opened.
 * @param {FlameData} data
 * @param {ReturnType<typeof tally>["nodes"]} nodes
 * @param {string[]} opened the keys that lead to the frame that is zoomed into
 */
export function treeOf(data, nodes, opened) {
  const root = newBox(null, "", "all", null);
  for (const [node, { ms, count }] of nodes) {
    const frames = framesOf(data, node);
    const hasOwn = frames.some((frame) => frame.file.own);
    const path = [root];
    let isOpened = true;
    let isFolding = false;
    for (const { name, file, line } of frames) {
      if (isFolding && !file.own) continue;
      const parent = path[path.length - 1];
      const key = `${name}\n${file.path}\n${file.own ? line : ""}`;
      const box = parent.children.get(key) ?? newBox(parent, key, name, file);
      parent.children.set(key, box);
      box.lines.set(line, (box.lines.get(line) ?? 0) + ms);
      isOpened &&= opened[path.length - 1] === key;
      // The way to a frame of the user's may lead through a library that stays folded.
      const unfolds = isOpened && (opened[path.length] ?? "\n").endsWith("\n");
      isFolding = hasOwn && !file.own && parent.file?.own !== false && !unfolds;
      path.push(box);
    }
    for (const box of path) {
      box.ms += ms;
      box.count += count;
    }
  }
  return root;
}

/**
 * The keys that lead to it from the root.
 * @param {Box} box
 * @returns {string[]}
 */
export function pathOf(box) {
  return box.parent ? [...pathOf(box.parent), box.key] : [];
}

/**
 * The one at which it spent most time; 0 if that is unknown.
 * @param {Box} box
 */
export function lineOf(box) {
  return [...box.lines].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
}

/**
 * In the order of the source, which stays as it is while samples come and go.
 * @param {Box} box
 */
export function childrenOf(box) {
  return [...box.children.values()].sort(
    (a, b) =>
      (a.file?.path ?? "").localeCompare(b.file?.path ?? "") ||
      (a.file?.own ? lineOf(a) - lineOf(b) : 0) ||
      a.name.localeCompare(b.name),
  );
}
