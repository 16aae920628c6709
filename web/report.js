// The parts of the page that say in words and tables what the charts show.
/** @import { Card, ReportData } from "./types" */
import { element } from "./dom.js";

/** @param {[string, string][]} facts */
function factList(facts) {
  if (facts.length === 0) return null;
  return element(
    "dl",
    "",
    ...facts.flatMap(([label, text]) => [element("dt", "", label), element("dd", "", text)]),
  );
}

/** @param {ReportData["phases"]} phases */
function phaseBar(phases) {
  if (phases.length === 0) return null;
  const bar = element("div", "phase-bar");
  bar.ariaHidden = "true";
  const key = element("div", "legend");
  for (const { name, title, pct } of phases) {
    const part = element("i", `phase-${name}`);
    part.style.flexGrow = String(pct);
    bar.append(part);
    key.append(element("span", "", element("i", `chip phase-${name}`), `${title} ${pct}%`));
  }
  return element("div", "", element("h3", "", "Where the GPU time went"), bar, key);
}

/** @param {Card} card */
function cardOf({ title, tone, aside, message, advice, facts }) {
  return element(
    "article",
    `card ${tone}`,
    element("h3", "", title, element("span", "quiet", aside && ` ${aside}`)),
    element("p", "", message),
    advice ? element("p", "", element("b", "", "What to do: "), advice) : null,
    factList(facts),
  );
}

/** @param {ReportData} report */
export function overviewOf(report) {
  return element("section", "overview", factList(report.facts), phaseBar(report.phases));
}

/** @param {ReportData} report */
export function verdictOf(report) {
  return [
    ...report.cards.map(cardOf),
    report.notes.length > 0
      ? element("ul", "notes", ...report.notes.map((note) => element("li", "", note)))
      : null,
  ];
}
