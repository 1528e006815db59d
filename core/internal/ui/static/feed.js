// Follows the status and the events, which every page shows.

import { MAX_PAUSE, Refused, address, get } from "./api.js";

const MIN_PAUSE = 1000;
const MAX_EVENTS = 2000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

function visible() {
  if (!document.hidden) return;
  return new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
}

// Feed holds the latest word from the core to one token, and calls changed whenever there is more.
export class Feed {
  // connection is "connecting", "live", "lost" or "refused", and refusal says why the last.
  connection = "connecting";
  refusal = "";
  // now is the core's clock at the last answer, and heardAt the browser's.
  now = 0;
  heardAt = 0;
  status = null;
  cores = [];
  // grids has those of the groups by name, and blocks lists those of the registry blocks.
  grids = new Map();
  blocks = [];
  events = [];

  #changed;
  #following = new AbortController();

  constructor(changed) {
    this.#changed = changed;
  }

  // start follows the core until it refuses the token, or the feed is closed.
  async start() {
    const { signal } = this.#following;
    for (let failures = 0; !signal.aborted; await visible()) {
      let pause = 0;
      try {
        pause = await this.#poll(signal);
        [this.connection, this.heardAt, failures] = ["live", Date.now(), 0];
      } catch (error) {
        if (signal.aborted) return;
        [this.connection, this.refusal] = error instanceof Refused ? ["refused", error.message] : ["lost", ""];
        pause = ++failures * MIN_PAUSE;
      }
      this.#changed();
      if (this.connection === "refused") return;
      await sleep(Math.min(Math.max(pause, MIN_PAUSE), MAX_PAUSE));
    }
  }

  close() {
    this.#following.abort();
  }

  async #poll(signal) {
    const overview = await get("dashboard/overview", signal);
    const events = await get(address("v1/events", { after: this.events.at(-1)?.id }), signal);
    const { now, status, cores, grids = [] } = overview.body;
    Object.assign(this, { now, status, cores });
    this.grids = new Map(grids.filter(({ registry }) => !registry).map((grid) => [grid.group, grid]));
    this.blocks = grids.filter(({ registry }) => registry);
    this.events = this.events.concat(events.body).slice(-MAX_EVENTS);
    return overview.pause;
  }
}
