// Draws instances as squares on a canvas, as large as their number allows.

import { CONDITIONS, VACANT, conditionOf, isOutdated } from "./cells.js";
import { h } from "./dom.js";

// Below this pitch, in CSS pixels, a square has no room for a shape and only its colour speaks.
const DETAILED = 12;
const MAX_CANVAS_PIXELS = 16_000;

let palette = null;

// forgetColours makes every grid draw afresh when it is next shown, after a change of theme.
export function forgetColours() {
  palette = null;
}

// A custom property's own value still holds both themes, so an element has to resolve it.
function readPalette() {
  const probe = document.body.appendChild(h("span"));
  const colours = [...Object.values(CONDITIONS), "line-strong", "panel"].map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(colours);
}

export class Grid {
  canvas = h("canvas");
  element = h("div.grid", this.canvas);
  columns = 1;

  #limits;
  #cells = "";
  #drawn = [];
  // #pitch is the distance from one square to the next, in device pixels.
  #pitch = 1;

  // The grid shrinks its squares from maxPitch to fit maxHeight, but grows taller rather than go below minPitch.
  constructor(limits) {
    this.#limits = limits;
    new ResizeObserver(() => requestAnimationFrame(() => this.show(this.#cells))).observe(this.element);
  }

  show(cells) {
    this.#cells = cells;
    palette ??= readPalette();
    const width = Math.floor(this.element.clientWidth * devicePixelRatio);
    const wanted = [cells, width, palette];
    if (width === 0 || wanted.every((part, i) => part === this.#drawn[i])) return;
    this.#drawn = wanted;
    this.#layOut(width);
    this.#draw();
  }

  // indexAt returns the cell under a pointer event, which may be past the last.
  indexAt({ offsetX, offsetY }) {
    const [column, row] = [offsetX, offsetY].map((offset) => Math.max(0, Math.floor((offset * devicePixelRatio) / this.#pitch)));
    return row * this.columns + Math.min(column, this.columns - 1);
  }

  // boxOf returns where a cell is, in CSS pixels.
  boxOf(index) {
    const [x, y] = this.#cornerOf(index);
    return { x: x / devicePixelRatio, y: y / devicePixelRatio, side: this.#side / devicePixelRatio };
  }

  get #side() {
    return this.#pitch - (this.#pitch < 3 ? 0 : Math.max(1, Math.round(this.#pitch / 6)));
  }

  #cornerOf(index) {
    return [(index % this.columns) * this.#pitch, Math.floor(index / this.columns) * this.#pitch];
  }

  #layOut(width) {
    const [maxPitch, minPitch, maxHeight] = ["maxPitch", "minPitch", "maxHeight"].map((limit) => Math.ceil(this.#limits[limit] * devicePixelRatio));
    const columnsAt = (pitch) => Math.max(1, Math.floor(width / pitch));
    const heightAt = (pitch) => Math.ceil(this.#cells.length / columnsAt(pitch)) * pitch;
    let pitch = maxPitch;
    while (heightAt(pitch) > (pitch > minPitch ? maxHeight : MAX_CANVAS_PIXELS) && pitch > 1) pitch--;
    [this.#pitch, this.columns] = [pitch, columnsAt(pitch)];
    [this.canvas.width, this.canvas.height] = [width, heightAt(pitch)];
    this.canvas.style.width = `${width / devicePixelRatio}px`;
    this.canvas.style.height = `${heightAt(pitch) / devicePixelRatio}px`;
  }

  #draw() {
    const pen = this.canvas.getContext("2d");
    const paint = this.#pitch >= DETAILED * devicePixelRatio ? paintShape : paintDot;
    const side = this.#side;
    for (let i = 0; i < this.#cells.length; i++) {
      const cell = this.#cells[i];
      if (cell !== this.#cells[i - 1]) pen.fillStyle = pen.strokeStyle = palette[conditionOf(cell) ?? "line-strong"];
      paint(pen, cell, ...this.#cornerOf(i), side);
    }
  }
}

// Only a healthy dot fades for its revision: trouble must stay easy to spot.
function paintDot(pen, cell, x, y, side) {
  pen.globalAlpha = cell === "h" ? 0.38 : 1;
  pen.fillRect(x, y, side, side);
}

// MARKS are drawn in a square of side 100.
const MARKS = { unhealthy: "M32 32L68 68M68 32L32 68", notice: "M50 24V58M50 68V78", standby: "M39 30V70M61 30V70" };

// Shapes repeat what colours say: an outdated instance is hollow, a starting one is round, and others have a mark.
function paintShape(pen, cell, x, y, side) {
  const stroke = Math.max(1, Math.round(side / 14));
  const hollow = cell === VACANT || isOutdated(cell);
  pen.lineWidth = stroke;
  pen.setLineDash(cell === VACANT ? [stroke * 2, stroke * 2] : []);
  pen.beginPath();
  pen.roundRect(x + stroke / 2, y + stroke / 2, side - stroke, side - stroke, side / (conditionOf(cell) === "starting" ? 2 : 4.5));
  pen.globalAlpha = hollow ? 0.16 : 1;
  pen.fill();
  pen.globalAlpha = 1;
  pen.stroke();
  const mark = MARKS[conditionOf(cell)];
  if (!mark) return;

  pen.save();
  if (!hollow) pen.strokeStyle = palette.panel;
  pen.transform(side / 100, 0, 0, side / 100, x, y);
  pen.lineWidth = 10;
  pen.stroke(new Path2D(mark));
  pen.restore();
}
