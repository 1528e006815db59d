// One group's page.

import { Chart } from "./chart.js";
import { fill, h } from "./dom.js";
import { Roster } from "./feed.js";
import { Instances } from "./instances.js";
import { Rollout, figure, nothing, phaseBadge, reason } from "./parts.js";
import { duration, number, prose } from "./words.js";

export class GroupPage {
  filterHint = "Filter instances";

  #summary = h("div.summary");
  #chart = new Chart();
  #notes = h("div.notes");
  #rollout = new Rollout();
  #instances = new Instances();
  #tables = h("div.page");
  #page = h("div.page",
    h("div.panel.hero", this.#summary, this.#chart.element, this.#rollout.element, this.#notes),
    this.#instances.element, this.#tables);
  #absent = h("div");
  element = h("div", this.#page, this.#absent);

  #roster;

  constructor(name, changed) {
    this.group = name;
    this.#roster = new Roster(name, changed);
  }

  show(feed, filter) {
    const group = feed.status.groups.find(({ name }) => name === this.group);
    const grid = feed.grids[this.group];
    this.#page.hidden = !group;
    fill(this.#absent, !group && nothing(`There is no group “${this.group}”`, "It may have been destroyed or released. Press `esc` to see the others."));
    if (!group) return;
    if (grid) this.#roster.keepUpWith(grid);

    const observedAt = Date.parse(group.observed_at);
    fill(this.#summary,
      h("div",
        h("div.title", h("h1", group.name), phaseBadge(group)),
        h("p.subtitle", `${group.kind} · revision ${group.revision} · `, observedAt > 0 ? `observed ${duration(feed.now - observedAt)} ago` : "not observed yet")),
      h("dl.figures",
        figure("Healthy", number(group.healthy), group.desired),
        figure("Running", number(group.running)),
        figure("Up to date", number(group.up_to_date))));
    this.#chart.show(feed.sizes.get(this.group), feed.now);
    this.#rollout.show(group, grid?.counts ?? {});
    fill(this.#notes, reason(group), notes(group));
    this.#instances.show(this.#roster, filter, feed.now);
    fill(this.#tables, intents(group.intents ?? [], feed.now), placements(group.placements ?? []));
  }

  close() {
    this.#roster.close();
  }
}

function notes({ warnings = [], reverted, change, size_reason: sizeReason }) {
  const note = (tone, text) => h("p.reason", { "data-tone": tone }, h("span", prose(text)));
  return [
    reverted?.change === change - 1 && note("warn", `the last change was taken back: ${reverted.cause}`),
    warnings.map((warning) => note("warn", warning)),
    sizeReason && note("idle", `size: ${sizeReason}`),
  ];
}

function table(title, columns, rows) {
  return rows.length > 0 && h("section.panel.table", h("header", h("h2", title)),
    h("table", h("thead", h("tr", columns.map((column) => h("th", column)))),
      h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));
}

function intents(open, now) {
  return table("Open intents", ["Intent", "Stage", "For", "Age", "Waiting on", "ID"], open.map((intent) => [
    `${intent.kind} ${number(intent.count)}`, intent.stage, intent.slot, duration(now - Date.parse(intent.created_at)),
    prose(intent.waiting), h("code", intent.id),
  ]));
}

function placements(all) {
  return table("Placements", ["Name", "Provider", "Priority", "Instances", "Problem"], all.map((placement) => [
    placement.name, placement.provider, `${placement.priority}`, number(placement.instances), prose(placement.problem ?? ""),
  ]));
}
