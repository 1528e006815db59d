// One group's page.

import { NO_GRID } from "./cells.js";
import { Chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { Instances } from "./instances.js";
import { figure, groupBadge, note, nothing, tablePanel } from "./parts.js";
import { Rollout, waves } from "./rollout.js";
import { isCounted, notesOn } from "./standing.js";
import { duration, linkTo, number, prose } from "./words.js";

export class GroupPage {
  #summary = h("div.summary");
  #notes = h("div.notes");
  #rollout = new Rollout();
  #waves = h("div");
  #tables = h("div.page");
  #absent = h("div");

  #chart;
  #instances;
  #page;

  constructor(name, changed) {
    this.name = name;
    [this.#chart, this.#instances] = [new Chart(name, changed), new Instances({ group: name }, changed)];
    this.#page = h("div.page",
      h("div.panel.hero", this.#summary, this.#chart.element, this.#rollout.element, this.#notes),
      this.#waves, this.#instances.element, this.#tables);
    this.element = h("div", this.#page, this.#absent);
  }

  show({ status: { groups }, grids, now }, filter) {
    const group = groups.find(({ name }) => name === this.name);
    const renamed = !group && groups.find(({ former_names: former }) => former?.includes(this.name));
    if (renamed) return location.replace(linkTo({ group: renamed.name }));
    this.#page.hidden = !group;
    this.#page.classList.toggle("searching", Boolean(filter));
    fill(this.#absent, !group && nothing(`There is no group “${this.name}”`,
      "It may have been destroyed or released, or your token may not reach it. Press `esc` to see the others."));
    if (!group) return;

    const grid = grids.get(this.name) ?? NO_GRID;
    fill(this.#summary, summary(group, grid, now));
    this.#chart.show(now);
    this.#rollout.show(group, grid);
    fill(this.#notes, notesOn(group).map(note), group.size_reason && note(["idle", `size: ${group.size_reason}`]));
    fill(this.#waves, waves(group, now));
    this.#instances.show(grid, filter, now);
    fill(this.#tables, intents(group, now), dependencies(group, groups), placements(group));
  }

  close() {
    this.#chart.close();
    this.#instances.close();
  }
}

function summary(group, { leader }, now) {
  const observedAt = Date.parse(group.observed_at);
  const facts = [
    group.kind, `revision ${group.revision}`, leader && `led by ${leader}`, group.former_names && `formerly ${group.former_names.join(", ")}`,
    isCounted(group) ? `observed ${duration(now - observedAt)} ago` : "not observed yet",
  ];
  return [
    h("div", h("div.title", h("h1", group.name), groupBadge(group)), h("p.subtitle", prose(facts.filter(Boolean).join(" · ")))),
    isCounted(group) && h("dl.figures",
      figure("Healthy", group.healthy, group.desired), figure("Running", group.running), figure("Up to date", group.up_to_date),
      group.pool && figure("Ready in the pool", group.warm, group.pool.size), group.standby && figure("On standby", group.standby)),
  ];
}

function intents(group, now) {
  const row = (intent, purpose) => [
    `${intent.kind} ${number(intent.count)}`, intent.stage, [purpose, intent.slot].filter(Boolean).join(" "),
    duration(now - Date.parse(intent.created_at)), h("code", intent.id), prose(intent.waiting),
  ];
  return tablePanel("Open intents", ["Intent", "Stage", "For", "Age", "ID", "Waiting on"], [
    ...(group.intents ?? []).map((intent) => row(intent)), ...(group.pool?.intents ?? []).map((intent) => row(intent, "pool")),
  ]);
}

function dependencies(group, groups) {
  const waits = (one, other) => one.waits_for?.groups?.includes(other.name);
  const row = (other, relation) => [h("a", { href: linkTo({ group: other.name }) }, other.name), groupBadge(other), relation];
  const before = new Set(group.depends_on);
  return tablePanel("Dependencies", ["Group", "Phase", "Order"], [
    ...groups.filter(({ name }) => before.has(name))
      .map((other) => row(other, `comes first${waits(group, other) ? `, and ${group.name} is waiting for it` : ""}`)),
    ...groups.filter((other) => other.depends_on?.includes(group.name))
      .map((other) => row(other, `comes after${waits(other, group) ? `, and is waiting for ${group.name}` : ""}`)),
  ]);
}

function placements(group) {
  return tablePanel("Placements", ["Name", "Provider", "Priority", "Instances", "Problem"], (group.placements ?? []).map((placement) => [
    placement.name, placement.provider, `${placement.priority}`, number(placement.instances), prose(placement.problem ?? ""),
  ]));
}
