// Ties the page together: the token, the address bar, the keyboard, and what is shown when.

import { BlockPage } from "./block.js";
import { showCores } from "./cores.js";
import { byId, fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { forgetColours } from "./grid.js";
import { GroupPage } from "./group.js";
import { Journal } from "./journal.js";
import { Overview } from "./overview.js";
import { verdicts } from "./standing.js";
import { dropToken, keepToken, shareToken, takeTokenFromLink, token } from "./token.js";
import { duration, linkTo, moment, prose } from "./words.js";

const THEME_KEY = "remuda.theme";
// A new tab waits this long for another's token before it asks for one.
const LENDING_TIME = 500;
// A search waits this long for the next key.
const TYPING_TIME = 150;
const PAGES = { groups: GroupPage, registry: BlockPage };
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const filter = byId("filter");

let feed;
let journal;
let page;
let typing;

// follow starts afresh, since another token may see other groups.
function follow() {
  feed?.close();
  journal?.close();
  [feed, journal] = [new Feed(render), new Journal(render)];
  byId("journal").replaceChildren(journal.element);
  route();
  feed.start();
}

function render() {
  if (!feed) return;
  const refused = feed.connection === "refused";
  const showing = !refused && feed.status !== null;
  byId("fleet").hidden = byId("search").hidden = byId("crumbs").hidden = !showing;
  byId("connection").hidden = refused;
  showGate(refused);
  showConnection();
  if (!showing) {
    document.title = "Remuda";
    return;
  }

  const { cluster } = feed.status;
  document.title = `${feed.connection === "lost" ? "Disconnected" : (page.name ?? verdicts(feed.status)[0].words)} · ${cluster} · Remuda`;
  fill(byId("crumbs"), h("a", { href: "#/" }, cluster), page.name && h("span", page.name));
  page.show(feed, filter.value.trim().toLowerCase());
  showCores(feed);
  journal.show(feed, page instanceof GroupPage ? page.name : "");
}

function showGate(refused) {
  const opening = refused && byId("gate").hidden;
  byId("gate").hidden = !refused;
  fill(byId("refusal"), feed.refusal && `The core refused: ${feed.refusal}.`);
  if (refused) dropToken();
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
  return ["warn", "Stale", `No known leader, so groups are shown as last seen and may go unrepaired. ${status.problem ?? ""}`];
}

function route() {
  const left = page?.name;
  // A name holds nothing that a link would escape.
  const [, kind, name, query] = location.hash.match(/^#\/(groups|registry)\/([^?]+)(.*)/) ?? [];
  page?.close();
  page = name ? new PAGES[kind](name, render) : new Overview(render);
  filter.value = new URLSearchParams(query).get("q") ?? "";
  byId("view").replaceChildren(page.element);
  render();
  (cards().find((card) => card.dataset.group === left) ?? byId("view")).focus({ preventScroll: Boolean(name) });
  if (name) scrollTo(0, 0);
}

const cards = () => [...document.querySelectorAll(".card")];

// stepGroup moves to the next or previous group: its card on the overview, and otherwise its page.
function stepGroup(by) {
  if (!page.name) {
    const all = cards();
    return all[Math.max(0, all.indexOf(document.activeElement) + by)]?.focus();
  }
  const names = feed.status?.groups.map(({ name }) => name) ?? [];
  const next = names[names.indexOf(page.name) + by];
  if (next) location.hash = linkTo({ group: next });
}

// What a search finds is at the top of the page.
function search() {
  render();
  scrollTo(0, 0);
}

function goBack() {
  if (filter.value || document.activeElement === filter) {
    filter.value = "";
    byId("view").focus({ preventScroll: true });
    render();
  } else if (page.name) {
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
  const inField = event.target instanceof HTMLInputElement && event.key !== "Escape";
  if (!page || inField || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
addEventListener("hashchange", () => (takeTokenFromLink() || !feed ? follow() : route()));
prefersDark.addEventListener("change", () => {
  applyTheme();
  render();
});
byId("theme").addEventListener("click", switchTheme);
filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_TIME);
});
filter.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") [...document.querySelectorAll(".results a, .card, .instances canvas")].find((result) => result.checkVisibility())?.focus();
});
byId("view").addEventListener("click", ({ target }) => {
  const word = target.closest("[data-search]")?.dataset.search;
  if (!word) return;
  filter.value = filter.value === word ? "" : word;
  search();
});
byId("gate").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token").value);
  byId("token").value = "";
  follow();
});

applyTheme();
takeTokenFromLink();
shareToken(follow);
if (token() === null) setTimeout(() => feed ?? follow(), LENDING_TIME);
else follow();
