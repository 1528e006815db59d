// One owner's instances: a grid that pointer and arrow keys explore, and the details of the one that is chosen.

import { Resource, address } from "./api.js";
import { VACANT, conditionOf } from "./cells.js";
import { details } from "./details.js";
import { fill, h } from "./dom.js";
import { Grid } from "./grid.js";
import { Listing } from "./listing.js";
import { legend } from "./parts.js";

const PAGE = 1000;

export class Instances {
  #grid = new Grid({ maxPitch: 44, minPitch: 5, maxHeight: 300 });
  #cursor = h("div.cursor", { hidden: "" });
  #legend = h("div.legend");
  #remark = h("p.remark");
  #details = h("div.details", { "aria-live": "off" });

  #owner;
  #changed;
  #listing;
  #inspection;
  #filter = "";
  #now = 0;
  // #chosen is an instance as last seen, and only a person changes which. #hovered is a place, or -1.
  #chosen = null;
  #hovered = -1;

  constructor(owner, changed) {
    [this.#owner, this.#changed] = [owner, changed];
    [this.#listing, this.#inspection] = [new Listing(PAGE, changed), new Resource(changed)];
    const { canvas, element } = this.#grid;
    this.element = h("section.panel.instances",
      h("header", h("h2", owner.registry ? "Nodes" : "Instances"), this.#legend), this.#remark, element, this.#listing.pager, this.#details);
    element.append(this.#cursor);
    Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: "Instances. Use the arrow keys to inspect them." });
    canvas.addEventListener("pointermove", (event) => this.#hover(this.#grid.indexAt(event)));
    canvas.addEventListener("pointerleave", () => this.#hover(-1));
    canvas.addEventListener("click", (event) => this.#choose(this.#grid.indexAt(event)));
    canvas.addEventListener("keydown", (event) => this.#step(event));
  }

  show(grid, filter, now) {
    if (filter && filter !== this.#filter) this.#chosen = null;
    [this.#filter, this.#now] = [filter, now];
    const listing = this.#listing;
    listing.keep(this.#owner, filter, grid);
    if (listing.fresh) this.#chosen ??= this.#shown.find(({ cell }) => conditionOf(cell) === "unhealthy") ?? (filter ? this.#shown[0] : null);
    if (this.#chosen) this.#inspection.keep(address("dashboard/instance", { ...this.#owner, provider: this.#chosen.provider, id: this.#chosen.id }), now);
    if (this.#chosen && this.#inspection.fresh) this.#chosen = this.#inspection.value.instance ?? this.#chosen;

    const cells = this.#shown.map(({ cell }) => cell).join("");
    const vacant = listing.fresh && listing.atEnd && !filter ? Math.min(grid.counts[VACANT] ?? 0, PAGE - cells.length) : 0;
    fill(this.#legend, legend([grid], filter));
    fill(this.#remark, listing.remark);
    this.#grid.show(cells + VACANT.repeat(vacant));
    this.#describe();
  }

  close() {
    this.#listing.close();
    this.#inspection.close();
  }

  get #shown() {
    return this.#listing.found.instances;
  }

  // The chosen instance has no place while it is gone, or on another page.
  get #place() {
    return this.#shown.findIndex(({ id, provider }) => id === this.#chosen?.id && provider === this.#chosen.provider);
  }

  #hover(index) {
    this.#hovered = index;
    this.#describe();
  }

  #choose(index) {
    [this.#chosen, this.#hovered] = [this.#shown[index] ?? this.#chosen, -1];
    this.#changed();
    this.#reveal();
  }

  // The details stick to the foot of the window, so the cursor has to stay above them.
  #reveal() {
    this.#cursor.style.scrollMarginBottom = `${this.#details.offsetHeight}px`;
    this.#cursor.scrollIntoView({ block: "nearest" });
  }

  #step(event) {
    const { columns } = this.#grid;
    const distance = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity }[event.key];
    const pages = { PageUp: -1, PageDown: 1 }[event.key];
    if (!(distance || pages) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (pages) return this.#listing.turn(pages);
    this.#details.ariaLive = "polite";
    this.#choose(Math.max(0, Math.min(this.#place + distance, this.#shown.length - 1)));
  }

  #describe() {
    const hovered = this.#shown[this.#hovered];
    const index = hovered ? this.#hovered : this.#place;
    this.#cursor.hidden = index < 0;
    const { x, y, side } = this.#grid.boxOf(Math.max(index, 0));
    Object.assign(this.#cursor.style, { left: `${x}px`, top: `${y}px`, width: `${side}px`, height: `${side}px` });

    const instance = hovered ?? this.#chosen;
    const gone = !hovered && this.#inspection.fresh && this.#inspection.value.gone;
    const hint = this.#shown.length > 0 ? "Choose a square for its details." : this.#listing.fresh && !this.#filter && "There are none.";
    fill(this.#details, instance ? details(instance, gone, this.#now) : hint && h("p.hint", hint));
  }
}
