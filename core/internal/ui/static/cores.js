// The cores and their plugins, at the side of every page.

import { byId, fill, h } from "./dom.js";
import { badge, note } from "./parts.js";
import { count, duration } from "./words.js";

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
      h("ul.chips", plugins.map(plugin)),
      plugins.map(({ name, problem }) => problem && note(["bad", `${name}: ${problem}`])));
  }));
}

function plugin({ kind, name, running, restarts, problem }) {
  const tone = running && !problem ? (restarts ? "warn" : "good") : "bad";
  return h("li", { "data-tone": tone, title: `${kind} provider` },
    name === "builtin" ? `built-in ${kind}` : name, !running && " · down", restarts > 0 && ` · ${count(restarts, "restart")}`);
}
