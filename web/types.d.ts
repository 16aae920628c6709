// The JSON of src/views/page. Times are Unix times in ms.

export type Range = [number, number];

export interface Table {
  title: string;
  columns: { title: string; numeric: boolean }[];
  rows: string[][];
  note: string;
}

/** A bucket's extremes are `mean - below` and `mean + above`, in units of the panel's `scale`. */
export interface Series {
  /** Its colour, and unless it has a name, its GPU among the `lines`. */
  line: number;
  name?: string;
  mean: (number | null)[];
  below: number[];
  above: number[];
  legend?: { last: number | null; mean: number | null; max: number | null };
}

export interface PanelData {
  id: string;
  title: string;
  unit: string;
  scale: number;
  decimals: number;
  limit: number | null;
  main: boolean;
  /** Why there are no readings, and of which GPUs. */
  missing: string;
  unread: string;
  series: Series[];
}

export interface ChartData {
  whole: Range;
  range: Range;
  origin_ms: number;
  begins_ms: number;
  step_ms: number;
  count: number;
  by_clock: boolean;
  /** The time zone of all text, with an entry for each change of its clocks. Never empty. */
  zones: { from_ms: number; offset_ms: number }[];
  zone_names: string;
  live: boolean;
  simulated: boolean;
  host: string;
  lines: string[];
  /** What each of the `lines` is known by, whichever others are in the range. */
  line_ids: string[];
  troubles: string[];
  /** The warning of a hang that goes on, or empty. */
  hang: string;
  panels: PanelData[];
  /** Each period is its distance from the start of `range`, and its length. */
  spans: { name: string; periods: [number, number][] }[];
  events: { time_ms: number; kind: string; message: string }[];
  processes: Table;
}

export interface Card {
  title: string;
  tone: "failure" | "trouble" | "hint";
  aside: string;
  message: string;
  advice: string;
  facts: [string, string][];
}

export interface ReportData {
  title: string;
  outcome: string;
  failed: boolean;
  facts: [string, string][];
  phases: { name: string; title: string; pct: number }[];
  /** When any GPU read as busy and only waited for another. */
  spins: Range[];
  cards: Card[];
  notes: string[];
  tables: Table[];
}

export type FlameView = "idle" | "host" | "workers";

/** All is empty or false for a call that has no frame. */
export interface FlameFile {
  name: string;
  /** That of a library's file is its name. */
  path: string;
  own: boolean;
}

/** A sample's time is the sum of the gaps up to it. Its node is -1 if it waited for the GPU. */
export interface FlameSamples {
  gaps_ms: number[];
  weights_ms: number[];
  nodes: number[];
}

export interface FlameData {
  /** The view that accounts for most of the time that the GPUs lost. */
  first: "idle" | "host";
  files: FlameFile[];
  functions: string[];
  /** Each is a caller, a function, a file and a line. They count from 1, and 0 is the root. */
  nodes: [number, number, number, number][];
  views: Record<FlameView, FlameSamples>;
}

/** What is used of anywidget's model. */
export interface Model {
  // biome-ignore lint/suspicious/noExplicitAny: each trait has a type of its own
  get(name: string): any;
  on(event: string, call: () => void): void;
  off(event: string, call: () => void): void;
  send(content: object): void;
}

/** What the panels of one page share. */
export interface Scene {
  data: ChartData;
  view: Range;
  hidden: Set<number>;
  spins: Range[];
  colour(name: string): string;
}
