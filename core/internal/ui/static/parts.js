// The small pieces that several pages use.

import { LEGEND, tally } from "./cells.js";
import { h } from "./dom.js";
import { toneOf, wordFor } from "./standing.js";
import { number, prose } from "./words.js";

export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, text);
export const groupBadge = (group) => badge(toneOf(group), wordFor(group));
export const note = ([tone, text]) => h("p.reason", { "data-tone": tone }, prose(text));
export const nothing = (title, advice) => h("div.panel.empty", h("h2", title), h("p", prose(advice)));

export function figure(label, value, whole) {
  return h("div.figure", h("dt", label), h("dd", number(value), whole !== undefined && h("small", ` / ${number(whole)}`)));
}

// legend names and counts the kinds of cell in some grids. Each is a button that searches for its word.
export function legend(grids, filter) {
  return LEGEND.map(([word, style, letters]) => {
    const n = tally(grids, letters);
    return n > 0 && h(`button.swatch.${style}`, { type: "button", "data-search": word, "aria-pressed": filter === word }, word, h("b", number(n)));
  });
}

// table leaves out empty columns, and labels each cell for a screen that is too narrow for columns.
export function table(columns, rows) {
  const used = columns.map((_, i) => rows.some((row) => [row[i]].flat(Infinity).some(Boolean)));
  return h("table",
    h("thead", h("tr", columns.map((column, i) => used[i] && h("th", column)))),
    h("tbody", rows.map((row) => h("tr", row.map((cell, i) => used[i] && h("td", { "data-label": columns[i] }, cell))))));
}

export const tablePanel = (title, columns, rows) => rows.length > 0 && h("section.panel.table", h("header", h("h2", title)), table(columns, rows));
