// Follows the core, at a pace that it sets by how much it has to say.

import { token } from "./token.js";

// An answer must begin within PATIENCE, but a large one may take until DEADLINE to arrive.
const PATIENCE = 8000;
const DEADLINE = 60_000;
const MIN_PAUSE = 1000;
const MAX_PAUSE = 5000;
// The pause after an answer grows with its size, so that a viewer takes about this much on average.
const BYTES_PER_MS = 500;
const MAX_EVENTS = 2000;
const MAX_SIZES = 2000;
const MAX_EXCEPTIONS = 1000;

class Refused extends Error {}

async function get(path, signal) {
  if (!/^[ -~]+$/.test(token() ?? "")) throw new Refused();
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), PATIENCE);
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${token()}` },
    signal: AbortSignal.any([signal, silence.signal, AbortSignal.timeout(DEADLINE)]),
  }).finally(() => clearTimeout(timer));
  if (response.status === 401) throw new Refused();
  const text = await response.text();
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return { body: JSON.parse(text), pause: text.length / BYTES_PER_MS };
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

function visible() {
  if (!document.hidden) return;
  return new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
}

// Feed holds the latest word from the core, and calls changed whenever there is more.
export class Feed {
  // connection is "connecting", "live", "lost" or "refused".
  connection = "connecting";
  // now is the core's clock at the last answer, and heardAt the browser's.
  now = 0;
  heardAt = 0;
  status = null;
  cores = [];
  grids = {};
  sizes = new Map();
  events = [];

  #changed;
  #following = new AbortController();

  constructor(changed) {
    this.#changed = changed;
  }

  // start follows the core until it refuses the token, or start is called again.
  async start() {
    this.#following.abort();
    if (this.connection === "refused") this.connection = "connecting";
    const { signal } = (this.#following = new AbortController());
    for (let failures = 0; !signal.aborted; await visible()) {
      let pause = 0;
      try {
        pause = await this.#poll(signal);
        [this.connection, this.heardAt, failures] = ["live", Date.now(), 0];
      } catch (error) {
        if (signal.aborted) return;
        this.connection = error instanceof Refused ? "refused" : "lost";
        pause = ++failures * MIN_PAUSE;
      }
      this.#changed();
      if (this.connection === "refused") return;
      await sleep(Math.min(Math.max(pause, MIN_PAUSE), MAX_PAUSE));
    }
  }

  async #poll(signal) {
    const overview = await get(`dashboard/overview?since=${this.now}`, signal);
    const events = await get(`v1/events?after=${encodeURIComponent(this.events.at(-1)?.id ?? "")}`, signal);
    const { now, status, cores, grids, sizes } = overview.body;
    Object.assign(this, { now, status, cores, grids: Object.setPrototypeOf(grids, null) });
    this.events = this.events.concat(events.body).slice(-MAX_EVENTS);
    const recent = new Map(Object.entries(sizes));
    this.sizes = new Map(status.groups.map(({ name }) => [name, extended(this.sizes.get(name) ?? [], recent.get(name))]));
    return overview.pause;
  }
}

function extended(history, recent) {
  if (!recent) return history;
  return history.filter(({ at }) => at < recent[0].at).concat(recent).slice(-MAX_SIZES);
}

// Roster fetches one group's instances, or a large one's exceptions, but only when their digest has changed.
export class Roster {
  // group is null until the first answer.
  group = null;
  // counts are those of the whole group when it holds only the exceptions, and otherwise null.
  counts = null;

  #path;
  #changed;
  #digest;
  #restsUntil = 0;
  #open = new AbortController();

  constructor(name, changed) {
    this.#path = `v1/groups/${encodeURIComponent(name)}`;
    this.#changed = changed;
  }

  async keepUpWith({ digest, scaled, counts }) {
    if (this.counts && scaled) this.counts = counts;
    if (digest === this.#digest || Date.now() < this.#restsUntil) return;
    this.#restsUntil = Infinity;
    const path = scaled ? `${this.#path}?exceptions=true&limit=${MAX_EXCEPTIONS}` : this.#path;
    const answer = await get(path, this.#open.signal).catch(() => null); // the feed reports a core that is lost
    this.#restsUntil = Date.now() + (answer?.pause ?? MAX_PAUSE);
    if (!answer) return;
    [this.group, this.counts, this.#digest] = [answer.body, scaled ? counts : null, digest];
    this.#changed();
  }

  close() {
    this.#open.abort();
  }
}
