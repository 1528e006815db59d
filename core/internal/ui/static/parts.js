// The pieces that describe a group, on its card and on its page.

import { CONDITIONS, VACANT, tally } from "./cells.js";
import { fill, h } from "./dom.js";
import { number, prose } from "./words.js";

// A tone is how much attention something deserves: good, busy, warn, bad or idle.
const TONES = { steady: "good", converging: "busy", updating: "busy", destroying: "warn", paused: "warn", blocked: "bad" };

export const toneOf = (group) => (group.rollout?.awaiting_promotion ? "warn" : (TONES[group.phase] ?? "idle"));
export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, text);
export const phaseBadge = (group) => badge(toneOf(group), group.phase);
export const reason = (group) => group.reason && h("p.reason", { "data-tone": toneOf(group) }, h("span", prose(group.reason)));
export const nothing = (title, advice) => h("div.panel.empty", h("h2", title), h("p", prose(advice)));

export function figure(label, value, whole) {
  return h("div.figure", h("dt", label), h("dd", value, whole !== undefined && h("small", ` / ${number(whole)}`)));
}

// legend names the kinds of cell, and sums a list of counts. With all set, it names the usual ones even if there are none.
export function legend(counts, all) {
  const holding = (letters) => tally(counts, letters);
  const kinds = [
    ...Object.entries(CONDITIONS).map(([cell, name]) => [name, name, holding(cell + cell.toLowerCase()), cell !== "N"]),
    ["outdated", "old revision", holding(Object.keys(CONDITIONS).join("").toLowerCase()), true],
    ["vacant", "missing", holding(VACANT), false],
  ];
  return kinds.map(([style, name, n, usual]) => (n > 0 || (all && usual)) && h(`span.swatch.${style}`, name, n > 0 && h("b", number(n))));
}

// Rollout shows how much of a group is healthy on the new revision, and how much more is on its way.
export class Rollout {
  #words = h("div.rollout-words");
  #done = h("i.done");
  #started = h("i.started");
  #bar = h("div.bar", { role: "progressbar", "aria-label": "Rollout" }, this.#started, this.#done);
  element = h("div.rollout", this.#words, this.#bar);

  show(group, counts) {
    const { rollout, desired, up_to_date: started } = group;
    this.element.dataset.tone = toneOf(group);
    this.element.hidden = !rollout;
    if (!rollout) return;
    const done = Math.min(tally([counts], "H"), started, desired);
    const percent = (n) => Math.floor((100 * Math.min(n, desired)) / (desired || 1));
    const wave = rollout.waves ? ` · wave ${rollout.wave} of ${rollout.waves.length}` : "";
    const stage = wave + (rollout.awaiting_promotion ? " · awaiting promotion" : "");
    fill(this.#words, h("span", `Revision ${rollout.from} → ${rollout.to}${stage}`), h("span", `${number(done)} of ${number(desired)}`));
    this.#bar.ariaValueNow = percent(done);
    this.#done.style.width = `${percent(done)}%`;
    this.#started.style.width = `${percent(started)}%`;
  }
}
