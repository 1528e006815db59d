// What has happened, at the side of every page: events, warnings, or the audit trail.

import { Resource, address } from "./api.js";
import { arrange, h } from "./dom.js";
import { notesOn } from "./standing.js";
import { linkTo, moment, prose } from "./words.js";

const SHOWN = 200;
const TABS = ["Events", "Warnings", "Audit"];

export class Journal {
  #tabs = TABS.map((name) => h("button.toggle", { type: "button", id: `${name.toLowerCase()}-tab` }, name));
  #list = h("ol.events", { id: "events", tabindex: 0, "aria-label": "Newest first" });
  element = h("section.panel.feed", { "aria-label": "Activity" }, h("header", h("h2", "Activity"), h("div", this.#tabs)), this.#list);

  #tab = TABS[0];
  #audit;
  // #rows keeps each row by what it says, so that an opened output stays open.
  #rows = new Map();

  constructor(changed) {
    this.#audit = new Resource(changed);
    for (const button of this.#tabs) {
      button.addEventListener("click", () => {
        this.#tab = button.textContent;
        changed();
      });
    }
  }

  // show keeps to one group, if it is given a name.
  show(feed, name) {
    for (const button of this.#tabs) button.ariaPressed = button.textContent === this.#tab;
    const entries = this.#tab === "Audit" ? this.#changes(feed, name) : this.#tab === "Warnings" ? warnings(feed, name) : events(feed, name);
    this.#rows = new Map(entries.slice(0, SHOWN).map(([key, row]) => [key, this.#rows.get(key) ?? row()]));
    arrange(this.#list, [...this.#rows.values()]);
  }

  close() {
    this.#audit.close();
  }

  // Each change is also an event, so those say when to ask again.
  #changes(feed, name) {
    this.#audit.keep(address("v1/audit", { group: name, limit: SHOWN }), feed.events.at(-1)?.id ?? "");
    const { fresh, value, problem } = this.#audit;
    if (!fresh || problem) return orElse([], problem ? `The audit trail cannot be read: ${problem}` : "Fetching the audit trail…");
    return orElse(value.toReversed().map((change) => [JSON.stringify(change), () => changeRow(change)]), "Nobody has changed anything yet.");
  }
}

const orElse = (entries, words) => (entries.length > 0 ? entries : [[words, () => h("li.nothing", prose(words))]]);

// A group keeps its tag through a rename.
function eventsOf({ status, events: all }, name) {
  const tag = status.groups.find((group) => group.name === name)?.tag ?? name;
  return all.filter((event) => !name || (event.tag ?? event.group) === tag).reverse();
}

const entryOf = (event) => [event.id, () => eventRow(event)];
const events = (feed, name) => orElse(eventsOf(feed, name).map(entryOf), "Nothing has happened yet.");

// What is wrong now comes before the warnings of the past.
function warnings(feed, name) {
  const standing = feed.status.groups.filter((group) => !name || group.name === name).flatMap((group) =>
    notesOn(group).filter(([tone]) => tone === "bad" || tone === "warn").map(([tone, text]) => [
      `${group.name} ${text}`, () => row({ tone, group: group.name, type: "now" }, h("p", prose(text))),
    ]));
  return orElse([...standing, ...eventsOf(feed, name).filter(({ level }) => level === "warning").map(entryOf)], "No warnings.");
}

function row({ tone = "idle", group, type, time }, ...body) {
  return h("li", { "data-tone": tone },
    h("header", group && h("a", { href: linkTo({ group }), tabindex: -1 }, group), h("span.type", type),
      time && h("time", { datetime: time, title: new Date(time).toLocaleString() }, moment(Date.parse(time)))),
    body);
}

const credit = (actor, comment) => actor && h("p.credit", `by ${actor}`, comment && `: “${comment}”`);
const folded = (title, text) => text && h("details", h("summary", title), h("pre", text));

function eventRow(event) {
  return row({ ...event, tone: event.level === "warning" ? "warn" : "idle" },
    h("p", prose(event.message)), credit(event.actor, event.comment), folded("Output", event.output));
}

function changeRow({ time, action, group, detail, actor, message, diff = [] }) {
  const lines = diff.map((d) => `${d.path}${d.slots ? ` (${d.slots.join(", ")})` : ""}: ${d.old || "unset"} → ${d.new || "unset"}`);
  return row({ group, type: action, time }, h("p", prose(detail)), credit(actor, message), folded("Differences", lines.join("\n")));
}
