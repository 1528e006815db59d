// Judges how much attention a group, and the fleet, deserves. A tone is good, busy, warn, bad or idle.

import { number } from "./words.js";

const TONES = { steady: "good", converging: "busy", updating: "busy", destroying: "warn", paused: "warn", blocked: "bad" };

const isTroubled = ({ troubled, phase }) => troubled && TONES[phase] === "busy";

// isCounted is as GroupStatus.Counted.
export const isCounted = (group) => Date.parse(group.observed_at) > 0 && (group.healthy > 0 || !group.unprobed);

export const phaseTone = (group) => (isTroubled(group) || group.rollout?.awaiting_promotion ? "warn" : (TONES[group.phase] ?? "idle"));
export const toneOf = (group) => (group.failure ? "bad" : phaseTone(group));
export const wordFor = (group) => (group.failure && group.phase === "steady" ? "reverted" : group.phase);

// Converging is too common and too brief to move a card for.
export const urgency = (group) => (toneOf(group) === "bad" ? 3 : isTroubled(group) ? 2 : group.phase === "updating" ? 1 : 0);

// slowStart is the warning, if any, that says all that the group's reason does and what to do as well.
const slowStart = (group) => group.warnings?.[group.warning_codes?.indexOf("none-healthy-yet")];

// notesOn lists what the core has to say of a group, each with its tone.
export function notesOn(group) {
  const warnings = (group.warnings ?? []).map((warning) => ["warn", warning]);
  const notes = [["bad", group.failure?.message], [phaseTone(group), !slowStart(group) && group.reason], ...warnings];
  return notes.filter(([, text]) => text);
}

const are = (words) => (found) => `${found.length === 1 ? `${found[0].name} is` : `${number(found.length)} groups are`} ${words}`;
const failed = (found) =>
  found.length === 1 ? `Revision ${found[0].failure.revision} of ${found[0].name} failed` : `${number(found.length)} groups have a failed revision`;

// MATTERS is in order of gravity. Each has a tone, a test, its words, and for some the core's explanation.
const MATTERS = [
  ["bad", (group) => group.phase === "blocked", are("blocked"), (group) => group.reason],
  ["bad", (group) => group.failure, failed, (group) => group.failure.message],
  ["warn", isTroubled, are("in trouble"), (group) => slowStart(group) ?? group.reason],
  ["idle", (group) => group.phase === "unknown", are("not being observed")],
  ["warn", (group) => group.rollout?.awaiting_promotion, are("awaiting promotion")],
  ["busy", (group) => group.phase === "updating", are("rolling out")],
  ["busy", (group) => group.phase === "converging", are("converging")],
  ["warn", (group) => group.phase === "destroying", are("being destroyed")],
  ["warn", (group) => group.phase === "paused", are("paused")],
];

// verdicts lists what is true of the fleet, the gravest first. A group counts toward one only.
export function verdicts({ leader, groups }) {
  if (!leader) return [{ tone: "bad", words: "No known leader" }];
  if (groups.length === 0) return [{ tone: "idle", words: "No groups yet" }];
  const byMatter = Map.groupBy(groups, (group) => MATTERS.find(([, applies]) => applies(group)));
  const all = MATTERS.filter((matter) => byMatter.has(matter)).map((matter) => {
    const [[tone, , say, explain], found] = [matter, byMatter.get(matter)];
    return { tone, words: say(found), why: found.length === 1 && explain?.(found[0]) };
  });
  return all.length > 0 ? all : [{ tone: "good", words: groups.length === 1 ? `${groups[0].name} is steady` : "All groups are steady" }];
}
