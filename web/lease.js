// A page's requests for charts, without which the kernel stops sending. See _audience.py.
/** @import { Model } from "./types" */

const SHORTEST_PERIOD_S = 4;
const LONGEST_PERIOD_S = 300;

/**
 * Asks until the function that it returns is called.
 * @param {Model} model
 */
export function keepAsking(model) {
  let answeredAt = performance.now();
  let dueAt = 0;
  const askIfDue = () => {
    const now = performance.now();
    if (now < dueAt) return;
    // Requests wait in the kernel while a cell runs, so they become rarer as it goes on.
    const unansweredS = (now - answeredAt) / 1000;
    const periodS = Math.min(Math.max(unansweredS / 8, SHORTEST_PERIOD_S), LONGEST_PERIOD_S);
    dueAt = now + periodS * 1000;
    try {
      model.send({ lease_s: 2.5 * periodS });
    } catch {
      // The kernel has gone, which the widget shows as stale.
    }
  };
  const takeAnswer = () => {
    answeredAt = performance.now();
    dueAt = Math.min(dueAt, answeredAt + SHORTEST_PERIOD_S * 1000);
  };
  model.on("msg:custom", takeAnswer);
  // A hidden tab gets its messages at once, but its timers only once a minute.
  model.on("change:charts", askIfDue);
  const timer = setInterval(askIfDue, 1000);
  askIfDue();
  return () => {
    clearInterval(timer);
    model.off("msg:custom", takeAnswer);
    model.off("change:charts", askIfDue);
  };
}
