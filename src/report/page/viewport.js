// What a group of plots has in common: the part of the x axis in view, and the place pointed at.
"use strict";

class Viewport {
  // `chartsFor(from, to)` gives what each of `plots` draws in that range.
  constructor(chartsFor) {
    Object.assign(this, { chartsFor, plots: [], cursor: null, zoomed: null, pending: false });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.drawSoon());
  }

  // A zoom is kept when the plots are replaced. It never shows less than `narrowest`.
  show(plots, whole, narrowest) {
    this.plots.forEach((plot) => plot.erase());
    Object.assign(this, { plots, whole, narrowest });
    this.#setRange(...this.range);
    this.#draw();
  }

  get range() {
    return this.zoomed ?? this.whole;
  }

  get width() {
    return this.range[1] - this.range[0];
  }

  pointAt(x) {
    this.cursor = x;
    this.plots.forEach((plot) => plot.select(x));
  }

  zoomTo(from, to) {
    this.#setRange(from, to);
    this.drawSoon();
  }

  // `anchor` stays where it is on the screen.
  magnify(factor, anchor) {
    const scale = Math.max(1 / factor, this.narrowest / this.width);
    this.zoomTo(...this.range.map((edge) => anchor + (edge - anchor) * scale));
  }

  pan(distance) {
    this.zoomTo(...this.range.map((edge) => edge + distance));
  }

  reset() {
    this.zoomTo(...this.whole);
  }

  drawSoon() {
    if (!this.pending) requestAnimationFrame(() => this.#draw());
    this.pending = true;
  }

  #setRange(from, to) {
    const [start, end] = this.whole;
    const width = Math.max(to - from, this.narrowest);
    const left = clamp((from + to - width) / 2, start, end - width);
    this.zoomed = width < (end - start) * 0.999 ? [left, left + width] : null;
  }

  #draw() {
    this.pending = false;
    this.chartsFor(...this.range).forEach((chart, i) => this.plots[i].draw(chart));
    this.pointAt(this.cursor);
  }
}
