// One group's instances: a grid that pointer and arrow keys explore, and the details of the one that they rest on.

import { VACANT, cellOf, conditionOf, countsOf } from "./cells.js";
import { fill, h } from "./dom.js";
import { Grid } from "./grid.js";
import { badge, legend } from "./parts.js";
import { count, duration, endpoint, number, prose } from "./words.js";

const TONES = { healthy: "good", starting: "busy", unhealthy: "bad", leaving: "warn", unknown: "idle" };

const identity = ({ provider, id }) => `${provider}/${id}`;

function matches(i, filter) {
  const words = [i.id, i.name, i.member, endpoint(i), i.state, i.placement, i.provider].join(" ").toLowerCase();
  return words.includes(filter) || i.health.startsWith(filter); // "healthy" must not find the unhealthy
}

export class Instances {
  #grid = new Grid({ maxPitch: 44, minPitch: 5, maxHeight: 380 });
  #cursor = h("div.cursor", { hidden: "" });
  #legend = h("div.legend");
  #details = h("div.details", { "aria-live": "off" });
  #note = h("p.nothing", { hidden: "" });
  element = h("section.panel.instances", h("header", h("h2", "Instances"), this.#legend), this.#note, this.#grid.element, this.#details);

  #group = null;
  #filter = "";
  #now = 0;
  #shown = [];
  #cells = "";
  #counts = {};
  // #chosen is an identity, since places shift as instances come and go. #hovered is a place, or -1.
  #chosen = null;
  #hovered = -1;

  constructor() {
    const { canvas, element } = this.#grid;
    element.append(this.#cursor);
    Object.assign(canvas, { tabIndex: 0, role: "application", ariaLabel: "Instances. Use the arrow keys to inspect them." });
    canvas.addEventListener("pointermove", (event) => this.#hover(this.#grid.indexAt(event)));
    canvas.addEventListener("pointerleave", () => this.#hover(-1));
    canvas.addEventListener("click", (event) => this.#choose(this.#grid.indexAt(event)));
    canvas.addEventListener("keydown", (event) => this.#step(event));
  }

  // The first argument is a Roster.
  show({ group, counts }, filter, now) {
    if (group && (group !== this.#group || filter !== this.#filter)) {
      [this.#group, this.#filter] = [group, filter];
      this.#shown = filter ? group.instances.filter((instance) => matches(instance, filter)) : group.instances;
      const cells = this.#shown.map((instance) => cellOf(instance, group.revision)).join("");
      this.#cells = filter || counts ? cells : cells.padEnd(group.desired, VACANT);
      this.#counts = countsOf(this.#cells);
      fill(this.#note, prose(`This group is large, so only the first instances that are not healthy, out of service or protected are shown. \`remuda status ${group.name} --all\` lists every one.`));
    }
    this.#note.hidden = !counts;
    fill(this.#legend, legend([counts && !filter ? counts : this.#counts], false));
    this.#now = now;
    this.#grid.show(this.#cells);
    this.#inspect();
  }

  // The page rests on the chosen instance, or else on one that is unhealthy, or else on the first.
  get #resting() {
    const chosen = this.#chosen ? this.#shown.findIndex((instance) => identity(instance) === this.#chosen) : -1;
    return chosen >= 0 ? chosen : Math.max(0, this.#cells.search(/u/i));
  }

  #hover(index) {
    this.#hovered = index;
    this.#inspect();
  }

  #choose(index) {
    if (this.#shown[index]) this.#chosen = identity(this.#shown[index]);
    this.#hover(-1);
  }

  #step(event) {
    const { columns } = this.#grid;
    const distance = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity }[event.key];
    if (distance === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#details.ariaLive = "polite";
    this.#choose(Math.max(0, Math.min(this.#resting + distance, this.#shown.length - 1)));
    this.#cursor.scrollIntoView({ block: "nearest" });
  }

  #inspect() {
    const index = this.#shown[this.#hovered] ? this.#hovered : this.#resting;
    const instance = this.#shown[index];
    this.#cursor.hidden = !instance;
    if (!instance) {
      const none = this.#note.hidden ? "This group has no instances." : "There are none.";
      const words = this.#filter ? "No instance matches the filter." : none;
      return fill(this.#details, h("p.nothing", this.#group ? words : "Fetching the instances…"));
    }
    const { x, y, side } = this.#grid.boxOf(index);
    Object.assign(this.#cursor.style, { left: `${x}px`, top: `${y}px`, width: `${side}px`, height: `${side}px` });
    fill(this.#details, details(instance, conditionOf(this.#cells[index]), this.#now));
  }
}

function details(i, condition, now) {
  const facts = [
    ["ID", i.id], ["Address", endpoint(i)], ["State", i.state], ["Revision", i.revision ? `${i.revision}` : "unknown"],
    ["Provider", i.provider], ["Placement", i.placement],
    ["Resources", [i.cpus && count(i.cpus, "CPU"), i.memory_mb && `${number(i.memory_mb)} MB`].filter(Boolean).join(", ")],
    ["Age", i.launched_at && duration(Math.max(0, now - Date.parse(i.launched_at)))],
  ];
  return [
    h("header", h("h3", i.member || i.name || i.id), badge(TONES[condition], condition),
      i.protected && badge("idle", "protected"), i.detail && h("p", prose(i.detail))),
    h("dl", facts.map(([label, value]) => value && h("div", h("dt", label), h("dd", value)))),
  ];
}
