// Ties the page together: the token, the address bar, the keyboard, and what is shown when.

import { byId, fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { forgetColours } from "./grid.js";
import { GroupPage } from "./group.js";
import { Overview, verdict } from "./overview.js";
import { showCores, showEvents } from "./side.js";
import { dropToken, keepToken, takeTokenFromLink, token } from "./token.js";
import { duration, groupLink, moment, prose } from "./words.js";

const THEME_KEY = "remuda.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const [filter, warnings] = [byId("filter"), byId("warnings")];

const feed = new Feed(render);
let page;

function render() {
  const refused = feed.connection === "refused";
  const showing = !refused && feed.status !== null;
  byId("fleet").hidden = byId("search").hidden = !showing;
  byId("connection").hidden = refused;
  showGate(refused);
  showConnection();
  if (!showing) return;

  const { cluster } = feed.status;
  document.title = `${feed.connection === "lost" ? "Disconnected" : (page.group ?? verdict(feed.status)[1])} · ${cluster} · Remuda`;
  fill(byId("crumbs"), h("a", { href: "#/" }, cluster), page.group && h("span", page.group));
  page.show(feed, filter.value.trim().toLowerCase());
  showCores(feed);
  showEvents(feed.events, page.group, warnings.ariaPressed === "true");
}

function showGate(refused) {
  const opening = refused && byId("gate").hidden;
  byId("gate").hidden = !refused;
  if (refused && token() !== null) {
    fill(byId("refusal"), "The core refused that token.");
    dropToken();
  }
  if (!refused) fill(byId("refusal"));
  if (opening) byId("token").focus();
}

function showConnection() {
  const [tone, word, banner] = standing();
  byId("connection").dataset.tone = byId("banner").dataset.tone = tone;
  fill(byId("connection"), word);
  fill(byId("banner"), banner && h("p", prose(banner)));
  byId("fleet").classList.toggle("stale", feed.connection === "lost");
}

function standing() {
  const { connection, status, heardAt } = feed;
  if (connection === "lost") {
    const since = status ? ` What you see is from ${moment(heardAt)}, ${duration(Date.now() - heardAt)} ago.` : "";
    return ["bad", "Disconnected", `The core does not answer.${since} Trying again…`];
  }
  if (connection !== "live") return ["idle", "Connecting"];
  if (status.leader) return status.warnings ? ["warn", "Live", status.warnings.join("; ")] : ["good", "Live"];
  return ["warn", "Stale", `No core leads, so nothing is repaired and groups are shown as last seen. ${status.problem ?? ""}`];
}

function route() {
  if (takeTokenFromLink()) feed.start();
  const left = page?.group;
  // A group's name holds nothing that a link would escape.
  const group = location.hash.match(/^#\/groups\/(.+)/)?.[1];
  page?.close();
  page = group ? new GroupPage(group, render) : new Overview(render);
  [filter.value, filter.placeholder] = ["", page.filterHint];
  byId("view").replaceChildren(page.element);
  render();
  (cards().find((card) => card.dataset.group === left) ?? byId("view")).focus({ preventScroll: Boolean(group) });
  if (group) scrollTo(0, 0);
}

const cards = () => [...document.querySelectorAll(".card")];

// stepGroup moves to the next or previous group: its card on the overview, and otherwise its page.
function stepGroup(by) {
  if (!page.group) {
    const all = cards();
    return all[Math.max(0, all.indexOf(document.activeElement) + by)]?.focus();
  }
  const names = feed.status?.groups.map(({ name }) => name) ?? [];
  const next = names[names.indexOf(page.group) + by];
  if (next) location.hash = groupLink(next);
}

function goBack() {
  if (filter.value || document.activeElement === filter) {
    filter.value = "";
    byId("view").focus({ preventScroll: true });
    render();
  } else if (page.group) {
    location.hash = "#/";
  }
}

// Switching to the system's theme forgets the choice, so that the page follows the system again.
function switchTheme() {
  if (document.documentElement.dataset.theme === (prefersDark.matches ? "light" : "dark")) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, prefersDark.matches ? "light" : "dark");
  applyTheme();
  render();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? (prefersDark.matches ? "dark" : "light");
  forgetColours();
}

const KEYS = { "/": () => filter.focus(), j: () => stepGroup(1), k: () => stepGroup(-1), t: switchTheme, Escape: goBack };

addEventListener("keydown", (event) => {
  const typing = event.target instanceof HTMLInputElement && event.key !== "Escape";
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("hashchange", route);
prefersDark.addEventListener("change", () => {
  applyTheme();
  render();
});
byId("theme").addEventListener("click", switchTheme);
filter.addEventListener("input", render);
filter.addEventListener("keydown", ({ key }) => key === "Enter" && document.querySelector(".card, .instances canvas")?.focus());
warnings.addEventListener("click", () => {
  warnings.ariaPressed = warnings.ariaPressed !== "true";
  render();
});
byId("gate").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token").value);
  byId("token").value = "";
  feed.start();
});

applyTheme();
takeTokenFromLink();
route();
feed.start();
