// Charts healthy and desired instances over time, as steps.

import { fill, h } from "./dom.js";
import { moment, number } from "./words.js";

const MINUTE = 60_000;
const RANGES = [["15 min", 15 * MINUTE], ["1 h", 60 * MINUTE], ["1 day", 1440 * MINUTE]];
// The drawing is this many units each way, and is stretched to fit.
const UNITS = 1000;
// This is maxSizes in sizes.go. A history so long may have lost its beginning.
const CORE_KEEPS = 500;

// The range outlives a chart, so that it holds from one page to the next.
let range = RANGES[1][1];

// total adds up several groups' histories, as far back as all are whole. Before a whole one, its group was empty.
export function total(histories) {
  const from = Math.max(0, ...histories.filter(({ length }) => length >= CORE_KEEPS).map(([first]) => first.at));
  const changes = histories.flatMap((history) =>
    history.map(({ at, desired, healthy }, i) => ({
      at, desired: desired - (history[i - 1]?.desired ?? 0), healthy: healthy - (history[i - 1]?.healthy ?? 0),
    })));
  const sums = [];
  for (const { at, desired, healthy } of changes.sort((a, b) => a.at - b.at)) {
    const last = sums.at(-1) ?? { desired: 0, healthy: 0 };
    if (last.at === at) sums.pop();
    sums.push({ at, desired: last.desired + desired, healthy: last.healthy + healthy });
  }
  return sums.filter(({ at }) => at >= from);
}

// roundUp returns an even, round number above n, so that the axis's middle is whole too.
function roundUp(n) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(n, 1) / 4)));
  return (Math.floor(n / step) + 1) * step;
}

export class Chart {
  #readout = h("span.readout");
  #ranges = RANGES.map(([name]) => h("button.toggle", { type: "button" }, name));
  #plot = h("div.plot", { role: "img" });
  #rule = h("div.rule", { hidden: "" });
  #area = h("div.plot-area", this.#plot, this.#rule);
  element = h("section.chart", h("header", h("h2", "Size"), this.#readout, h("div.ranges", this.#ranges)), this.#area);

  #history = [];
  #now = 0;
  // #pointer is how far along the plot the pointer is, from 0 to 1, or null.
  #pointer = null;

  constructor() {
    this.#ranges.forEach((button, i) => button.addEventListener("click", () => {
      range = RANGES[i][1];
      this.#draw();
    }));
    this.#area.addEventListener("pointermove", ({ clientX }) => {
      const { left, width } = this.#area.getBoundingClientRect();
      this.#pointer = Math.min(1, Math.max(0, (clientX - left) / width));
      this.#read();
    });
    this.#area.addEventListener("pointerleave", () => {
      this.#pointer = null;
      this.#read();
    });
  }

  show(history, now) {
    [this.#history, this.#now] = [history, now];
    this.#draw();
  }

  // A history that is shorter than the range fills the width all the same.
  get #from() {
    return Math.min(this.#now - 1000, Math.max(this.#now - range, this.#history[0]?.at ?? 0));
  }

  #draw() {
    this.#ranges.forEach((button, i) => button.setAttribute("aria-pressed", RANGES[i][1] === range));
    this.#read();
    const from = this.#from;
    const sizes = this.#history.slice(Math.max(0, this.#history.findLastIndex(({ at }) => at <= from)));
    if (sizes.length === 0) {
      this.#plot.ariaLabel = "No sizes yet";
      return fill(this.#plot, h("p.nothing", "No sizes yet"));
    }
    const top = roundUp(sizes.reduce((most, { desired, healthy }) => Math.max(most, desired, healthy), 0));
    const x = (at) => Math.max(0, ((at - from) / (this.#now - from)) * UNITS).toFixed(1);
    const y = (n) => (UNITS - (n / top) * UNITS).toFixed(1);
    const steps = (key) => `M0 ${y(sizes[0][key])}${sizes.map((size) => `H${x(size.at)}V${y(size[key])}`).join("")}H${UNITS}`;
    this.#plot.ariaLabel = `Healthy instances went from ${sizes[0].healthy} at ${moment(from)} to ${sizes.at(-1).healthy} now`;
    fill(this.#plot,
      h("svg:svg", { viewBox: `0 0 ${UNITS} ${UNITS}`, preserveAspectRatio: "none" },
        h("svg:path.levels", { d: [0, UNITS / 2, UNITS].map((level) => `M0 ${level}H${UNITS}`).join("") }),
        h("svg:path.area", { d: `${steps("healthy")}V${UNITS}H0z` }),
        h("svg:path.desired", { d: steps("desired") }),
        h("svg:path.healthy", { d: steps("healthy") })),
      h("div.y-axis", [top, top / 2, 0].map((n) => h("span", number(n)))),
      h("div.x-axis", h("span", moment(from)), h("span", moment((from + this.#now) / 2)), h("span", "now")));
  }

  #read() {
    const pointing = this.#pointer !== null;
    const at = pointing ? this.#from + this.#pointer * (this.#now - this.#from) : Infinity;
    const size = pointing && this.#history.findLast((size) => size.at <= at);
    this.#rule.hidden = !size;
    this.#rule.style.left = `${this.#pointer * 100}%`;
    fill(this.#readout,
      h("span.key.healthy", size && `${number(size.healthy)} `, "healthy"),
      h("span.key.desired", size && `${number(size.desired)} `, "desired"),
      size && h("span", moment(at)));
  }
}
