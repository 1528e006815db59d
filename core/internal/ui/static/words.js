// Puts numbers, times and the core's sentences into words.

import { h } from "./dom.js";

const numbers = new Intl.NumberFormat("en");
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = 86_400_000;

export const number = (n) => numbers.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const moment = (at) => (Date.now() - at < DAY ? clock : calendar).format(at);
export const measure = (value) => `${Number(value.toPrecision(6))}`;
export const some = (names) => (names.length > 3 ? `${names.slice(0, 3).join(", ")} and ${number(names.length - 3)} more` : names.join(", "));

// linkTo leads to a group or a registry block, and there searches for any text.
export function linkTo({ group, registry }, text) {
  return `#/${registry ? "registry" : "groups"}/${encodeURIComponent(group)}${text ? `?${new URLSearchParams({ q: text })}` : ""}`;
}

export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// prose sets the commands that the core quotes in backticks as code. A stray one in a program's output stays as it is.
export function prose(text) {
  return text.split(/(?<!\w)`([^`\s](?:[^`]*[^`\s])?)`(?!\w)/).map((part, i) => (i % 2 ? h("code", whole(part)) : whole(part)));
}

// whole keeps a line from breaking at the hyphens of an ID or a flag.
const whole = (text) => text.split(/(?<!\S)(\S*-\S+)/).map((part, i) => (i % 2 ? h("span.word", part) : part));

export function endpoint({ address, port }) {
  if (!port) return address;
  return address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}
