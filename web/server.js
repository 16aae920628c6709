/** Asks the page's server for one thing again and again, and rests for longer if that is costly. */
export class Poller {
  /**
   * @param {() => string} address
   * @param {(answer: any) => number} take gives the ms until the next time, or 0 for never
   * @param {(trouble: string) => void} onState is given "" when all is well
   */
  constructor(address, take, onState) {
    this.address = address;
    this.take = take;
    this.onState = onState;
    this.timer = 0;
    this.isAsking = false;
  }

  async ask() {
    clearTimeout(this.timer);
    if (this.isAsking) return;
    const address = this.address();
    const began = performance.now();
    let restMs = 5000;
    this.isAsking = true;
    try {
      const token = new URLSearchParams(location.search).get("token");
      const response = await fetch(address, { headers: { Authorization: `token ${token}` } });
      if (!response.ok) throw new Error(await response.text());
      const answer = await response.json();
      this.onState("");
      if (address === this.address()) restMs = this.take(answer);
    } catch (error) {
      const isGone = error instanceof TypeError || !(error instanceof Error);
      this.onState(
        isGone ? "The server does not answer; this is what it last sent." : error.message,
      );
    }
    this.isAsking = false;
    if (address !== this.address()) {
      this.ask();
    } else if (restMs > 0) {
      this.rest(Math.max(restMs, 5 * (performance.now() - began)));
    }
  }

  /** @param {number} restMs */
  rest(restMs) {
    this.timer = setTimeout(() => (document.hidden ? this.rest(1000) : this.ask()), restMs);
  }
}
