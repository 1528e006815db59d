// The first page: the fleet in a sentence and a card for each group, or whatever a search finds.

import { BlockCard, GroupCard, isWide } from "./cards.js";
import { NO_GRID, VACANT } from "./cells.js";
import { Chart } from "./chart.js";
import { badgesOf, nameOf } from "./details.js";
import { arrange, fill, h } from "./dom.js";
import { Listing } from "./listing.js";
import { figure, legend, nothing, table } from "./parts.js";
import { urgency, verdicts, wordFor } from "./standing.js";
import { count, endpoint, linkTo, number, prose } from "./words.js";

const CARDS_AT_ONCE = 48;
const RESULTS_AT_ONCE = 10;

export class Overview {
  #summary = h("div.summary");
  #legend = h("div.legend");
  #list = h("div.cards");
  #rest = h("div");
  #more = h("button.more", { type: "button" });
  #found = h("div");

  #chart;
  #hero;
  #listing;
  #results;
  #cards = new Map();
  #limit = CARDS_AT_ONCE;

  constructor(changed) {
    [this.#chart, this.#listing] = [new Chart("", changed), new Listing(RESULTS_AT_ONCE, changed)];
    this.#hero = h("div.panel.hero", this.#summary, this.#chart.element);
    this.#results = h("section.panel.table.results", this.#found, this.#listing.pager);
    this.element = h("div.page", this.#hero, this.#results, h("header.heading", h("h2", "Groups"), this.#legend), this.#list, this.#rest, this.#more);
    this.#more.addEventListener("click", () => {
      this.#limit += CARDS_AT_ONCE;
      changed();
    });
  }

  show(feed, filter) {
    const grids = [...feed.grids.values(), ...feed.blocks];
    [this.#hero.hidden, this.#results.hidden] = [Boolean(filter), !filter];
    if (filter) this.#showResults(grids, filter);
    else this.#showHero(feed);
    fill(this.#legend, legend(grids, filter));
    this.#showCards(feed, filter);
  }

  close() {
    this.#chart.close();
    this.#listing.close();
  }

  #showHero({ status, now }) {
    const { groups } = status;
    const sum = (key) => groups.reduce((n, group) => n + group[key], 0);
    const [gravest, ...others] = verdicts(status);
    fill(this.#summary,
      h("div.headline",
        h("h1.verdict", { "data-tone": gravest.tone }, gravest.words),
        gravest.why && h("p.why", prose(gravest.why)),
        others.length > 0 && h("ul.chips", others.map(({ tone, words }) => h("li", { "data-tone": tone }, words)))),
      h("dl.figures",
        figure("Healthy instances", sum("healthy"), sum("desired")),
        figure("Steady groups", groups.filter((group) => wordFor(group) === "steady").length, groups.length)));
    this.#chart.show(now);
  }

  #showResults(grids, filter) {
    this.#listing.keep({}, filter, { digest: grids.map(({ digest }) => digest).join() });
    const { found, remark } = this.#listing;
    fill(this.#found,
      h("header", h("h2", found.total > 0 ? count(found.total, "instance") : "Instances")),
      h("p.remark", remark),
      found.total > 0 && table(["Instance", "Group", "Address", "Condition", "Detail"], found.instances.map((i) => [
        h("a", { href: linkTo(i, i.id) }, nameOf(i)), h("a", { href: linkTo(i) }, i.group), endpoint(i), badgesOf(i), prose(i.detail ?? ""),
      ])));
  }

  #showCards({ status, grids, blocks }, filter) {
    const gridOf = (group) => grids.get(group.name) ?? NO_GRID;
    const owners = new Set(this.#listing.found.owners.map((owner) => linkTo(owner)));
    const matches = (owner, words) => words.toLowerCase().includes(filter) || owners.has(linkTo(owner));
    const groups = status.groups
      .filter((group) => matches({ group: group.name }, `${group.name} ${group.kind} ${group.phase} ${wordFor(group)}`)
        || (filter === "missing" && gridOf(group).counts[VACANT]))
      .toSorted((a, b) => urgency(b) - urgency(a) || isWide(a.desired) - isWide(b.desired));
    const matching = [
      ...groups.map((group) => [`group ${group.name}`, () => new GroupCard(group.name), group, gridOf(group)]),
      ...blocks.filter((block) => matches(block, `${block.group} registry unmanaged`))
        .map((block) => [`registry ${block.group}`, () => new BlockCard(block.group), block]),
    ];
    const shown = matching.slice(0, this.#limit);

    this.#cards = new Map(shown.map(([key, make]) => [key, this.#cards.get(key) ?? make()]));
    arrange(this.#list, [...this.#cards.values()].map((card) => card.element));
    for (const [key, , ...subject] of shown) this.#cards.get(key).show(...subject);

    fill(this.#rest, shown.length === 0 && (filter
      ? nothing("No group matches", "Search for a group's name, kind or phase; an instance's name, ID or address; or a word of the legend.")
      : nothing("Nothing to look after yet", "Add a `group` block to your configuration and run `remuda apply`. It will appear here.")));
    this.#more.hidden = shown.length === matching.length;
    fill(this.#more, `Show more (${number(matching.length - shown.length)} left)`);
  }
}
