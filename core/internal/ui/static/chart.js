// Charts healthy and desired instances over time, as steps, with gaps where the core did not know.

import { Resource, address } from "./api.js";
import { fill, h } from "./dom.js";
import { moment, number } from "./words.js";

const MINUTE = 60_000;
const RANGES = [["15 min", 15 * MINUTE], ["1 h", 60 * MINUTE], ["1 day", 1440 * MINUTE]];
// The drawing is this many units each way, and is stretched to fit.
const UNITS = 1000;
// A history that has grown this long is fetched afresh, which thins it.
const MAX_SIZES = 4000;

// The range outlives a chart, so that it holds from one page to the next.
let range = RANGES[1][1];

// stretches splits sizes into runs that are known and runs that are not, each with its end.
function stretches(sizes, now) {
  const runs = [];
  for (const [i, size] of sizes.entries()) {
    if (i === 0 || size.unknown !== sizes[i - 1].unknown) runs.push({ unknown: Boolean(size.unknown), from: size.at, sizes: [] });
    runs.at(-1).sizes.push(size);
    runs.at(-1).to = sizes[i + 1]?.at ?? now;
  }
  return runs;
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
  #problem = h("p.hint");
  element = h("section.chart", h("header", h("h2", "Size"), this.#readout, h("div.ranges", this.#ranges)), this.#area, this.#problem);

  #group;
  #recent;
  #history = [];
  #now = 0;
  // #pointer is how far along the plot the pointer is, from 0 to 1, or null.
  #pointer = null;

  // With no group's name, it charts the sum of all.
  constructor(group, changed) {
    this.#group = group;
    this.#recent = new Resource(() => {
      const { sizes = [] } = this.#recent.value ?? {};
      this.#history = this.#history.filter(({ at }) => at < sizes[0]?.at).concat(sizes);
      changed();
    });
    for (const [i, button] of this.#ranges.entries()) {
      button.addEventListener("click", () => {
        range = RANGES[i][1];
        this.#draw();
      });
    }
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

  show(now) {
    const since = this.#history.length < MAX_SIZES && this.#history.at(-1)?.at;
    this.#recent.keep("sizes", now, address("dashboard/history", { group: this.#group, since }));
    this.#now = now;
    fill(this.#problem, this.#recent.value?.problem);
    this.#draw();
  }

  close() {
    this.#recent.close();
  }

  // A history that is shorter than the range fills the width all the same.
  get #from() {
    return Math.min(this.#now - 1000, Math.max(this.#now - range, this.#history[0]?.at ?? 0));
  }

  #draw() {
    for (const [i, button] of this.#ranges.entries()) button.ariaPressed = RANGES[i][1] === range;
    this.#read();
    const from = this.#from;
    const sizes = this.#history.slice(Math.max(0, this.#history.findLastIndex(({ at }) => at <= from)));
    if (sizes.length === 0) {
      this.#plot.ariaLabel = "No sizes yet";
      return fill(this.#plot, this.#recent.value && h("p.nothing", "No sizes yet"));
    }
    const top = roundUp(sizes.reduce((most, { desired, healthy }) => Math.max(most, desired, healthy), 0));
    const x = (at) => (Math.min(1, Math.max(0, (at - from) / (this.#now - from))) * UNITS).toFixed(1);
    const y = (n) => (UNITS - (n / top) * UNITS).toFixed(1);
    const steps = (run, key) => `M${x(run.from)} ${y(run.sizes[0][key])}${run.sizes.map((size) => `H${x(size.at)}V${y(size[key])}`).join("")}H${x(run.to)}`;
    const runs = stretches(sizes, this.#now);
    const path = (style, unknown, trace) => h(`svg:path.${style}`, { d: runs.filter((run) => run.unknown === unknown).map(trace).join("") });
    const counts = sizes.filter((size, i) => size.healthy !== sizes[i - 1]?.healthy || size.unknown !== sizes[i - 1].unknown);
    this.#plot.ariaLabel = `Healthy instances, most recently: ${counts.slice(-10).map((size) => (size.unknown ? "no data" : size.healthy)).join(", ")}`;
    fill(this.#plot,
      h("svg:svg", { viewBox: `0 0 ${UNITS} ${UNITS}`, preserveAspectRatio: "none" },
        path("gap", true, (run) => `M${x(run.from)} 0H${x(run.to)}V${UNITS}H${x(run.from)}z`),
        h("svg:path.levels", { d: [0, UNITS / 2, UNITS].map((level) => `M0 ${level}H${UNITS}`).join("") }),
        path("area", false, (run) => `${steps(run, "healthy")}V${UNITS}H${x(run.from)}z`),
        path("desired", false, (run) => steps(run, "desired")),
        path("healthy", false, (run) => steps(run, "healthy"))),
      h("div.y-axis", [top, top / 2, 0].map((n) => h("span", number(n)))),
      h("div.x-axis", h("span", moment(from)), h("span", moment((from + this.#now) / 2)), h("span", "now")));
  }

  #read() {
    const pointing = this.#pointer !== null;
    const at = pointing ? this.#from + this.#pointer * (this.#now - this.#from) : Infinity;
    const size = pointing && this.#history.findLast((earlier) => earlier.at <= at);
    const hasGap = this.#history.some(({ unknown }, i) => unknown && (this.#history[i + 1]?.at ?? Infinity) > this.#from);
    this.#rule.hidden = !size;
    this.#rule.style.left = `${this.#pointer * 100}%`;
    fill(this.#readout,
      !size?.unknown && ["healthy", "desired"].map((key) => h(`span.key.${key}`, size && `${number(size[key])} `, key)),
      (size ? size.unknown : hasGap) && h("span.key.gap", "no data"),
      size && h("span", moment(at)));
  }
}
