// A rollout: its progress, its waves, and what its gates read.

import { tally } from "./cells.js";
import { fill, h } from "./dom.js";
import { badge, table } from "./parts.js";
import { phaseTone } from "./standing.js";
import { count, duration, measure, number, prose } from "./words.js";

const OUTCOMES = { pass: ["good", "passes"], fail: ["bad", "fails"], no_data: ["warn", "no data"], error: ["warn", "unreadable"] };

const outcomeOf = ({ reading }) => OUTCOMES[reading?.outcome] ?? ["idle", "not read yet"];
const readingOf = ({ reading }) => reading?.value !== undefined && measure(reading.value);
const boundsOf = ({ min, max }) => [min !== undefined && `min ${measure(min)}`, max !== undefined && `max ${measure(max)}`].filter(Boolean).join(", ");

// Rollout shows how much of a group is healthy on the new revision, and how much more is on its way.
export class Rollout {
  #words = h("div.rollout-words");
  #done = h("i.done");
  #started = h("i.started");
  #bar = h("div.bar", { role: "progressbar", "aria-label": "Rollout" }, this.#started, this.#done);
  element = h("div.rollout", this.#words, this.#bar);

  show(group, grid) {
    const { rollout, desired, up_to_date: started } = group;
    this.element.dataset.tone = phaseTone(group);
    this.element.hidden = !rollout;
    if (!rollout) return;
    const done = Math.min(tally([grid], "HW"), started, desired);
    const percent = (n) => Math.floor((100 * Math.min(n, desired)) / (desired || 1));
    const wave = rollout.waves ? ` · wave ${rollout.wave} of ${rollout.waves.length}` : "";
    const stage = wave + (rollout.awaiting_promotion ? " · awaiting promotion" : "");
    fill(this.#words, h("span", `Revision ${rollout.from} → ${rollout.to}${stage}`), h("span", `${number(done)} of ${number(desired)}`));
    this.#bar.ariaValueNow = percent(done);
    this.#done.style.width = `${percent(done)}%`;
    this.#started.style.width = `${percent(started)}%`;
  }
}

// gateChips gives each gate's reading in a few words, for a card.
export function gateChips({ rollout }) {
  return rollout?.gates?.map((gate) => h("li", { "data-tone": outcomeOf(gate)[0] }, `${gate.name} ${readingOf(gate) || outcomeOf(gate)[1]}`));
}

export function waves({ rollout }, now) {
  return rollout?.waves && h("section.panel.table.release",
    h("header", h("h2", "Waves")),
    h("ol.waves", rollout.waves.map((size, i) => {
      const [tone, words] = stageOf(i + 1, rollout, now);
      return h("li", { "data-tone": tone }, h("b", count(size, "instance")), h("span", words));
    })),
    rollout.gates && table(["Gate", "Reading", "Bounds", "Verdict", "Read", "Detail"], rollout.gates.map((gate) => [
      gate.name, readingOf(gate), boundsOf(gate), badge(...outcomeOf(gate)),
      gate.reading && `${duration(now - Date.parse(gate.reading.at))} ago`,
      prose([gate.reading?.failures && `${count(gate.reading.failures, "failure")} in a row`, gate.reading?.detail].filter(Boolean).join(": ")),
    ])));
}

function stageOf(wave, rollout, now) {
  if (wave !== rollout.wave) return wave < rollout.wave ? ["good", "passed"] : ["idle", "to come"];
  if (rollout.awaiting_promotion) return ["warn", "awaiting promotion"];
  const left = Date.parse(rollout.bake_ends_at) - now;
  if (Number.isNaN(left)) return ["busy", "under way"];
  return ["busy", left > 0 ? `${duration(left)} left to bake` : "baked"];
}
