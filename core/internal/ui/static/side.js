// The side of every page: cores with their plugins, and events.

import { arrange, byId, fill, h } from "./dom.js";
import { badge } from "./parts.js";
import { count, duration, groupLink, moment, prose } from "./words.js";

const EVENTS_SHOWN = 200;
const ROLE_TONES = { leader: "good", unreachable: "bad", retired: "warn" };

export function showCores({ cores, status, now }) {
  fill(byId("cores"), cores.map((core) => {
    const reachable = core.role !== "unreachable";
    const facts = [
      core.name === status.core && "this core", core.term && `term ${core.term}`, core.version,
      !reachable && `last heard ${duration(now - Date.parse(core.seen_at))} ago`,
    ];
    const plugins = reachable ? (core.plugins ?? []) : [];
    return h("li",
      h("header", h("h3", { title: core.address }, core.name), badge(ROLE_TONES[core.role] ?? "idle", core.role)),
      h("p.facts", facts.filter(Boolean).join(" · ")),
      h("ul.plugins", plugins.map(plugin)),
      plugins.map(({ name, problem }) => problem && h("p.reason", { "data-tone": "bad" }, h("span", `${name}: `, prose(problem)))));
  }));
}

function plugin({ kind, name, running, restarts, problem }) {
  const tone = running && !problem ? (restarts ? "warn" : "good") : "bad";
  return h("li", { "data-tone": tone, title: `${kind} provider` },
    name === "builtin" ? `built-in ${kind}` : name, !running && " · down", restarts > 0 && ` · ${count(restarts, "restart")}`);
}

// rows keeps each event's element, so that an opened output stays open.
const rows = new WeakMap();
const noEvents = h("li.nothing");

export function showEvents(events, group, warningsOnly) {
  const shown = events.filter((event) => (!group || event.group === group) && (!warningsOnly || event.level === "warning")).slice(-EVENTS_SHOWN);
  for (const event of shown) if (!rows.has(event)) rows.set(event, row(event));
  fill(noEvents, warningsOnly ? "No warnings." : "Nothing has happened yet.");
  arrange(byId("events"), shown.length > 0 ? shown.map((event) => rows.get(event)).reverse() : [noEvents]);
}

function row({ time, level, type, group, message, output }) {
  return h("li", { "data-tone": level === "warning" ? "warn" : "idle" },
    h("header", group && h("a", { href: groupLink(group), tabindex: -1 }, group), h("span.type", type),
      h("time", { datetime: time, title: new Date(time).toLocaleString() }, moment(Date.parse(time)))),
    h("p", prose(message)),
    output && h("details", h("summary", "Output"), h("pre", output)));
}
