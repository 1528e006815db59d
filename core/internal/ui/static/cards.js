// The overview's cards: one for each group, and each registry block.

import { tally } from "./cells.js";
import { fill, h } from "./dom.js";
import { Grid } from "./grid.js";
import { badge, groupBadge, note } from "./parts.js";
import { Rollout, gateChips } from "./rollout.js";
import { isCounted, notesOn, toneOf } from "./standing.js";
import { count, linkTo, number, prose, some } from "./words.js";

const GRID = { maxPitch: 22, minPitch: 1, maxHeight: 88 };
const NOTES_SHOWN = 3;

export const isWide = (size) => size >= 1000;

const health = (healthy, whole) => h("p.health", h("b", number(healthy)), ` / ${number(whole)} healthy`);

export class GroupCard {
  #head = h("header");
  #grid = new Grid(GRID);
  #rollout = new Rollout();
  #chips = h("ul.chips");
  #notes = h("div.notes");

  constructor(name) {
    this.element = h("a.card.panel", { href: linkTo({ group: name }), "data-group": name },
      this.#head, this.#grid.element, this.#rollout.element, this.#chips, this.#notes);
  }

  show(group, grid) {
    Object.assign(this.element.dataset, { tone: toneOf(group), phase: group.phase });
    this.element.classList.toggle("wide", isWide(group.desired));
    fill(this.#head, h("h3", group.name), groupBadge(group), h("p", `${group.kind} · revision ${group.revision}`),
      isCounted(group) ? health(group.healthy, group.desired) : h("p.health", "not observed yet"));
    this.#rollout.show(group, grid);
    fill(this.#chips, gateChips(group), factsOf(group, grid).map((fact) => h("li", prose(fact))));
    const notes = notesOn(group);
    const more = notes.length - NOTES_SHOWN;
    fill(this.#notes, notes.slice(0, NOTES_SHOWN).map(note), more > 0 && note(["warn", `and ${count(more, "more warning")}`]));
    this.#grid.show(grid.cells);
  }
}

function factsOf({ pool, warm, standby, depends_on: before }, grid) {
  const notices = tally([grid], "Ww");
  return [
    grid.leader && `led by ${grid.leader}`, pool && `pool: ${number(warm)} of ${number(pool.size)} ready`,
    standby && `${number(standby)} on standby`, notices && count(notices, "notice"), before && `depends on ${some(before)}`,
  ].filter(Boolean);
}

export class BlockCard {
  #head = h("header");
  #grid = new Grid(GRID);

  constructor(name) {
    this.element = h("a.card.panel", { href: linkTo({ group: name, registry: true }), "data-group": name }, this.#head, this.#grid.element);
  }

  show(grid) {
    this.element.classList.toggle("wide", isWide(grid.listed));
    fill(this.#head, h("h3", grid.group), badge("idle", "unmanaged"), h("p", "registry"), health(tally([grid], "H"), grid.listed));
    this.#grid.show(grid.cells);
  }
}
