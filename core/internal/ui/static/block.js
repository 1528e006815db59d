// One registry block's page.

import { tally } from "./cells.js";
import { fill, h } from "./dom.js";
import { Instances } from "./instances.js";
import { badge, figure, nothing } from "./parts.js";

export class BlockPage {
  #summary = h("div");
  #instances;

  constructor(name, changed) {
    this.name = name;
    this.#instances = new Instances({ group: name, registry: true }, changed);
    this.element = h("div.page", this.#summary, this.#instances.element);
  }

  show({ blocks, now }, filter) {
    const grid = blocks.find(({ group }) => group === this.name);
    this.#instances.element.hidden = !grid;
    if (!grid) return fill(this.#summary, nothing(`There is no registry block “${this.name}”`, "Press `esc` to see the groups."));
    fill(this.#summary, h("div.panel.hero", h("div.summary",
      h("div", h("div.title", h("h1", this.name), badge("idle", "unmanaged")), h("p.subtitle", "Remuda lists these machines, and never changes them.")),
      h("dl.figures", figure("Healthy", tally([grid], "H"), grid.listed)))));
    this.#instances.show(grid, filter, now);
  }

  close() {
    this.#instances.close();
  }
}
