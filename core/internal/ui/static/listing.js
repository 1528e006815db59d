// One page at a time of the instances that a search finds. The core does the searching, however many there are.

import { Resource, address } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./words.js";

const NONE = { instances: [], owners: [], total: 0 };

export class Listing {
  #place = h("span");
  #buttons = ["Previous", "Next"].map((word) => h("button.toggle", { type: "button" }, word));
  pager = h("nav.pager", { "aria-label": "Pages", hidden: "" }, this.#place, this.#buttons);
  total = 0;

  #resource;
  #changed;
  #limit;
  #filter = "";
  #offset = 0;

  constructor(limit, changed) {
    [this.#limit, this.#changed, this.#resource] = [limit, changed, new Resource(changed)];
    this.#buttons[0].addEventListener("click", () => this.turn(-1));
    this.#buttons[1].addEventListener("click", () => this.turn(1));
  }

  // found answers the last search until the present one is fresh.
  get found() {
    return this.#resource.value ?? NONE;
  }

  get fresh() {
    return this.#resource.fresh;
  }

  get atEnd() {
    return this.#offset + this.#limit >= this.total;
  }

  // remark says what there is to know about the search beyond its results.
  get remark() {
    if (this.#resource.problem) return `The instances cannot be fetched: ${this.#resource.problem}`;
    if (!this.fresh) return this.#resource.value ? "" : "Fetching the instances…";
    if (this.#filter && this.total === 0) return `No instance matches “${this.#filter}”.`;
    return this.found.partial ? `No instance is exactly “${this.#filter}”. These contain it.` : "";
  }

  // keep follows an owner's instances, or with none the fleet's. listed is their number, for when there is no filter.
  keep(owner, filter, { digest, listed }) {
    if (filter !== this.#filter) [this.#filter, this.#offset] = [filter, 0];
    this.total = filter ? this.found.total : listed;
    if (this.#offset >= this.total) this.#offset = Math.max(0, Math.ceil(this.total / this.#limit) - 1) * this.#limit;
    this.#resource.keep(address("dashboard/instances", { ...owner, q: filter, offset: this.#offset, limit: this.#limit }), digest);

    this.pager.hidden = this.total <= this.#limit;
    fill(this.#place, `${number(this.#offset + 1)}–${number(Math.min(this.#offset + this.#limit, this.total))} of ${number(this.total)}`);
    [this.#buttons[0].ariaDisabled, this.#buttons[1].ariaDisabled] = [this.#offset === 0, this.atEnd];
  }

  turn(pages) {
    this.#offset = Math.max(0, this.#offset + pages * this.#limit);
    this.#changed();
  }

  close() {
    this.#resource.close();
  }
}
