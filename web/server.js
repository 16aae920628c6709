/** The server answered, but with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} text
   */
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

/**
 * @param {string} address
 * @param {AbortSignal} [signal]
 */
export async function fetchJson(address, signal) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(address, { headers: { Authorization: `token ${token}` }, signal });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/** Asks the page's server for one thing again and again, and rests for longer if that is costly. */
export class Poller {
  /**
   * @param {() => string} address
   * @param {(answer: any) => number} take gives the ms until the next time
   * @param {() => void} onSettled is told of each answer and each failure
   */
  constructor(address, take, onSettled) {
    this.address = address;
    this.take = take;
    this.onSettled = onSettled;
    this.timer = 0;
    /** @type {{ since: number, control: AbortController } | null} */
    this.request = null;
    this.lastCostMs = 0;
    /** @type {unknown} of the last request; null if it was answered */
    this.failure = null;
  }

  /** How long the request under way has taken so far. */
  waitedMs() {
    return this.request ? performance.now() - this.request.since : 0;
  }

  /** Now, or if the address has changed, as soon as the request under way is answered. */
  async ask() {
    clearTimeout(this.timer);
    if (this.request) return;
    const address = this.address();
    const request = { since: performance.now(), control: new AbortController() };
    this.request = request;
    let restMs = 1000;
    try {
      const answer = await fetchJson(address, request.control.signal);
      // One slow answer may be due to a pause of either end; two in a row show the cost.
      const costMs = Math.min(this.lastCostMs, this.waitedMs());
      this.lastCostMs = this.waitedMs();
      this.failure = null;
      if (address === this.address()) restMs = Math.max(this.take(answer), 5 * costMs);
    } catch (error) {
      if (this.request === request) this.failure = error;
    }
    if (this.request !== request) return;
    this.request = null;
    if (address === this.address()) {
      this.rest(restMs);
    } else {
      this.ask();
    }
    this.onSettled();
  }

  stop() {
    clearTimeout(this.timer);
    this.request?.control.abort();
    this.request = null;
  }

  /** Gives up on the request under way, whose connection may be dead. */
  askAfresh() {
    this.stop();
    this.ask();
  }

  /** @param {number} restMs */
  rest(restMs) {
    this.timer = setTimeout(() => (document.hidden ? this.rest(1000) : this.ask()), restMs);
  }
}
