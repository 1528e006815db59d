// Describes one instance.

import { conditionOf, isOutdated } from "./cells.js";
import { h } from "./dom.js";
import { badge, note } from "./parts.js";
import { count, duration, endpoint, number, prose } from "./words.js";

const BADGES = {
  healthy: ["good", "healthy"], starting: ["busy", "starting"], unhealthy: ["bad", "unhealthy"], leaving: ["warn", "leaving"],
  unknown: ["idle", "unknown"], notice: ["good", "healthy"], standby: ["idle", "standby"], pool: ["idle", "warm pool"],
};

export const nameOf = (i) => i.member || i.name || i.id;

export function badgesOf(i) {
  return [
    badge(...BADGES[conditionOf(i.cell)]), i.notice && badge("warn", `notice: ${i.notice}`), i.leader && badge("busy", "leader"),
    i.busy && badge("idle", "busy"), i.protected && badge("idle", "protected"),
  ];
}

// details takes, for an instance that is gone, its last known state and why it went.
export function details(i, gone, now) {
  const revision = i.revision ? `${i.revision}${isOutdated(i.cell) ? " (old)" : ""}` : "unknown";
  const facts = [
    ["ID", i.id], ["Address", endpoint(i)], ["State", !gone && i.state], ["Revision", !i.registry && revision],
    ["Provider", i.provider], ["Placement", i.placement],
    ["Resources", [i.cpus && count(i.cpus, "CPU"), i.memory_mb && `${number(i.memory_mb)} MB`].filter(Boolean).join(", ")],
    ["Age", !gone && i.launched_at && duration(now - Date.parse(i.launched_at))],
  ];
  return [
    h("header", h("h3", nameOf(i)), gone ? badge("warn", "gone") : [badgesOf(i), i.detail && h("p", prose(i.detail))]),
    gone && note(["warn", gone]),
    h("dl", facts.map(([label, value]) => value && h("div", h("dt", label), h("dd", value)))),
  ];
}
