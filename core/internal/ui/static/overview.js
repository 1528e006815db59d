// The first page: the fleet in a sentence, and a card for each group.

import { NO_GRID } from "./cells.js";
import { Chart, total } from "./chart.js";
import { arrange, fill, h } from "./dom.js";
import { Grid } from "./grid.js";
import { Rollout, figure, legend, nothing, phaseBadge, reason, toneOf } from "./parts.js";
import { count, groupLink, number } from "./words.js";

const CARDS_AT_ONCE = 48;

const isWide = (group) => group.desired >= 1000;
// Converging is too common and too brief to move a card for.
const urgency = (group) => ({ blocked: 2, updating: 1 })[group.phase] ?? 0;

// verdict returns the tone and the words of the gravest thing that is true of the fleet.
export function verdict({ leader, groups }) {
  if (!leader) return ["bad", "No core leads"];
  if (groups.length === 0) return ["idle", "No groups yet"];
  const conditions = [
    ["bad", "blocked", (group) => group.phase === "blocked"],
    ["idle", "not being observed", (group) => group.phase === "unknown"],
    ["warn", "awaiting promotion", (group) => group.rollout?.awaiting_promotion],
    ["busy", "rolling out", (group) => group.phase === "updating"],
    ["busy", "converging", (group) => group.phase === "converging"],
    ["warn", "being destroyed", (group) => group.phase === "destroying"],
    ["warn", "paused", (group) => group.phase === "paused"],
  ];
  for (const [tone, words, applies] of conditions) {
    const found = groups.filter(applies);
    if (found.length > 0) return [tone, `${found.length === 1 ? `${found[0].name} is` : `${number(found.length)} groups are`} ${words}`];
  }
  return ["good", groups.length === 1 ? `${groups[0].name} is steady` : "All groups are steady"];
}

class Card {
  #head = h("header");
  #grid = new Grid({ maxPitch: 22, minPitch: 1, maxHeight: 88 });
  #rollout = new Rollout();
  #reason = h("div");

  constructor(name) {
    this.element = h("a.card.panel", { href: groupLink(name), "data-group": name },
      this.#head, this.#grid.element, this.#rollout.element, this.#reason);
  }

  show(group, { cells, counts }) {
    Object.assign(this.element.dataset, { tone: toneOf(group), phase: group.phase });
    this.element.classList.toggle("wide", isWide(group));
    fill(this.#head,
      h("h3", group.name), phaseBadge(group),
      h("p", `${group.kind} · revision ${group.revision}`, group.warnings && h("span.warned", ` · ${count(group.warnings.length, "warning")}`)),
      h("p.health", h("b", number(group.healthy)), ` / ${number(group.desired)} healthy`));
    this.#rollout.show(group, counts);
    fill(this.#reason, reason(group));
    this.#grid.show(cells);
  }
}

export class Overview {
  filterHint = "Filter groups";

  #summary = h("div.summary");
  #chart = new Chart();
  #legend = h("div.legend");
  #list = h("div.cards");
  #rest = h("div");
  #more = h("button.more", { type: "button" });
  element = h("div.page",
    h("div.panel.hero", this.#summary, this.#chart.element),
    h("header.heading", h("h2", "Groups"), this.#legend), this.#list, this.#rest, this.#more);

  #cards = new Map();
  #limit = CARDS_AT_ONCE;

  constructor(changed) {
    this.#more.addEventListener("click", () => {
      this.#limit += CARDS_AT_ONCE;
      changed();
    });
  }

  show(feed, filter) {
    const { groups } = feed.status;
    const sum = (key) => groups.reduce((n, group) => n + group[key], 0);
    const [tone, words] = verdict(feed.status);
    fill(this.#summary,
      h("h1.verdict", { "data-tone": tone }, words),
      h("dl.figures",
        figure("Healthy instances", number(sum("healthy")), sum("desired")),
        figure("Steady groups", number(groups.filter(({ phase }) => phase === "steady").length), groups.length)));
    this.#chart.show(total([...feed.sizes.values()]), feed.now);
    this.#showCards(feed, filter);
  }

  #showCards({ status, grids }, filter) {
    const gridOf = (group) => grids[group.name] ?? NO_GRID;
    const matching = status.groups.filter(({ name, kind, phase }) => `${name} ${kind} ${phase}`.toLowerCase().includes(filter));
    const shown = matching.toSorted((a, b) => urgency(b) - urgency(a) || isWide(a) - isWide(b)).slice(0, this.#limit);

    this.#cards = new Map(shown.map(({ name }) => [name, this.#cards.get(name) ?? new Card(name)]));
    arrange(this.#list, [...this.#cards.values()].map((card) => card.element));
    for (const group of shown) this.#cards.get(group.name).show(group, gridOf(group));

    fill(this.#legend, legend(matching.map((group) => gridOf(group).counts), true));
    fill(this.#rest, shown.length === 0 && (status.groups.length > 0
      ? nothing("No group matches", "The filter looks at names, kinds and phases.")
      : nothing("Nothing to look after yet", "Add a `group` block to your configuration and run `remuda apply`. It will appear here.")));
    this.#more.hidden = shown.length === matching.length;
    fill(this.#more, `Show more (${number(matching.length - shown.length)} left)`);
  }

  close() {}
}
