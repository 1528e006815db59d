// Asks the core, at a pace that it sets by how much it has to say and how long it takes.

import { token } from "./token.js";

// An answer must begin within PATIENCE, but a large one may take until DEADLINE to arrive.
const PATIENCE = 8000;
const DEADLINE = 60_000;
// The pause after an answer grows with its size, so that a viewer takes about this much on average.
const BYTES_PER_MS = 500;
// A question is asked again no sooner than this many times as long as it took.
const REST_FACTOR = 10;
export const MAX_PAUSE = 5000;

// Refused has the core's reason, unless there was no token to send.
export class Refused extends Error {}

// address leaves out the parameters that are empty.
export const address = (path, parameters) => `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

export async function get(path, signal) {
  if (token() === null) throw new Refused();
  if (!/^[ -~]+$/.test(token())) throw new Refused("the token holds a character that none has");
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), PATIENCE);
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${token()}` },
    signal: AbortSignal.any([signal, silence.signal, AbortSignal.timeout(DEADLINE)]),
  }).finally(() => clearTimeout(timer));
  const text = await response.text();
  if (response.ok) return { body: JSON.parse(text), pause: text.length / BYTES_PER_MS };
  const message = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text).error : text;
  // What follows the semicolon is advice for programs.
  throw response.status === 401 ? new Refused(message.split(";")[0]) : new Error(message);
}

// Resource is the latest answer to a question that may change, or whose answer may.
export class Resource {
  // value is null until the first answer, and fresh once it answers the present question.
  value = null;
  fresh = false;
  problem = "";

  #changed;
  #question;
  #version;
  #restsUntil = 0;
  #open = new AbortController();

  constructor(changed) {
    this.#changed = changed;
  }

  // keep asks at once if the question is new, and otherwise after a rest if the version is.
  async keep(question, version, path = question) {
    if (question !== this.#question) {
      this.close();
      [this.#question, this.fresh, this.problem] = [question, false, ""];
    } else if (version === this.#version || Date.now() < this.#restsUntil) {
      return;
    }
    this.#open = new AbortController();
    const [{ signal }, began] = [this.#open, Date.now()];
    this.#restsUntil = Infinity;
    try {
      const { body, pause } = await get(path, signal);
      [this.value, this.fresh, this.problem, this.#version] = [body, true, "", version];
      this.#restsUntil = Date.now() + Math.min(Math.max(pause, REST_FACTOR * (Date.now() - began)), MAX_PAUSE);
    } catch (error) {
      if (signal.aborted) return;
      [this.problem, this.#version, this.#restsUntil] = [error.message, undefined, Date.now() + MAX_PAUSE];
    }
    this.#changed();
  }

  close() {
    this.#open.abort();
  }
}
