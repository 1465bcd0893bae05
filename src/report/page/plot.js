// A dygraphs chart, with a legend beside it that reads out the values under the pointer.
"use strict";

function hatching(context, stroke) {
  const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
  const pen = tile.getContext("2d");
  pen.strokeStyle = stroke;
  pen.lineWidth = 0.7;
  pen.stroke(new Path2D("M0 7L7 0"));
  return context.createPattern(tile, "repeat");
}

// Fills between a series and its `base`, in steps. dygraphs' own stacking cannot mix with lines.
function bandPlotter({ base, style }) {
  return ({ drawingContext: context, dygraph, points, color }) => {
    const floor = (point) => dygraph.toDomYCoord(base ? base[point.idx] : 0);
    context.fillStyle = style === "hatch" ? hatching(context, color) : color;
    context.beginPath();
    points.slice(0, -1).forEach((point, i) => {
      const [left, right] = [point.canvasx, points[i + 1].canvasx].map(Math.round);
      context.rect(left, point.canvasy, Math.max(1, right - left), floor(point) - point.canvasy);
    });
    context.fill();
  };
}

function drawRing(_graph, _name, context, x, y, stroke, radius) {
  Object.assign(context, { strokeStyle: stroke, lineWidth: 1.5 });
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.stroke();
}

function seriesOptions(series) {
  const points = { strokeWidth: 0, drawPoints: true, pointSize: 4 };
  const band = { plotter: bandPlotter(series) };
  const styles = {
    band,
    hatch: band,
    line: { strokeWidth: 1.5 },
    thin: { strokeWidth: 0.6 },
    dashed: { strokeWidth: 1.6, strokePattern: [6, 4], stepPlot: false },
    dots: points,
    spot: { ...points, pointSize: 7 },
    rings: { ...points, drawPointCallback: drawRing },
    ringed: { ...points, strokeWidth: 0.8, drawPointCallback: drawRing },
  };
  return { color: themeColor(series.color), ...styles[series.style] };
}

// From the lowest place drawn to a little past the highest. A linear axis includes 0.
function verticalRange({ series, yAxis, marks = [] }) {
  const places = series.flatMap((one) => one.places).filter(Number.isFinite);
  if (!yAxis.logarithmic) places.push(0);
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const room = (high - low) * (marks.length > 0 ? 0.14 : 0.08) || 1;
  return [yAxis.logarithmic ? low - room : low, high + room];
}

// A chart has:
//   xs, xAxis, yAxis, unit
//   steps       whether row i is the interval from xs[i] to xs[i + 1], and not a point
//   series      each with a name, help, color and style; a place to draw and a value to read out for
//               each row; perhaps a `base` to stand on, and an `overall` value for when the pointer
//               is away. The first is drawn first, and listed last
//   describe    a row's heading; `overall` is the heading when the pointer is away
//   marks       points to label, as {x, y, label}
//   shade       a range to grey out, as {from, to, label}
class Plot {
  constructor(parent, viewport, { name, height }) {
    this.viewport = viewport;
    this.canvas = element("div", "canvas");
    this.notes = element("div");
    this.cursor = element("div", "cursor");
    this.frame = element("div", "frame", this.canvas, this.notes, this.cursor);
    Object.assign(this.frame, { tabIndex: 0, role: "img", ariaLabel: name });
    this.frame.style.setProperty("--height", `${height}px`);
    this.resetButton = Object.assign(element("button", "reset", "Reset zoom"), { onclick: () => viewport.reset() });
    this.legend = element("div", "legend");
    parent.append(element("div", "plot", element("div", "stage", this.frame, this.resetButton), this.legend));
    for (const follow of [followMouse, followFingers, followKeys]) follow(this, viewport);
    // Only the chart being read speaks to a screen reader.
    this.frame.onfocus = () => (this.legend.ariaLive = "polite");
    this.frame.onblur = () => (this.legend.ariaLive = "off");
  }

  erase() {
    this.graph?.destroy();
  }

  draw(chart) {
    const { xs, series, xAxis, yAxis, steps } = chart;
    const ticker = (axis, spacing) => (from, to, pixels) => axis.ticks(from, to, Math.max(2, pixels / spacing));
    this.erase();
    this.chart = chart;
    this.resetButton.hidden = !this.viewport.zoomed;
    this.graph = new Dygraph(this.canvas, xs.map((x, row) => [x, ...series.map((one) => one.places[row])]), {
      labels: ["x", ...series.map((_, i) => `y${i}`)],
      series: Object.fromEntries(series.map((one, i) => [`y${i}`, seriesOptions(one)])),
      dateWindow: this.viewport.range,
      valueRange: verticalRange(chart),
      stepPlot: steps,
      connectSeparatedPoints: !steps,
      legend: "never",
      interactionModel: {},
      axisLineColor: themeColor("faint"),
      gridLineColor: themeColor("rule"),
      axes: {
        x: { ticker: ticker(xAxis, 85), axisLabelWidth: 90, drawGrid: false },
        y: { ticker: ticker(yAxis, 32), axisLabelWidth: 54 },
      },
      drawCallback: (graph) => this.#annotate(graph),
    });
  }

  // The place on the x axis under a pointer, or the nearest one in view.
  placeAt(clientX) {
    const { x, w } = this.graph.getArea();
    const share = (clientX - this.frame.getBoundingClientRect().left - x) / w;
    return this.viewport.range[0] + clamp(share, 0, 1) * this.viewport.width;
  }

  // The place of the row before or after the one at `x`, or of the first in view.
  placeBeside(x, direction) {
    const { xs, steps } = this.chart;
    const [from, to] = this.viewport.range;
    const row = clamp(x === null ? this.#rowAt(from) : this.#rowAt(x) + direction, this.#rowAt(from), this.#rowAt(to));
    return steps ? (xs[row] + xs[row + 1]) / 2 : xs[row];
  }

  highlight(from, to) {
    this.cursor.hidden = false;
    styled(this.cursor, this.#boxBetween(this.graph, Math.min(from, to), Math.max(from, to)));
  }

  // Reads out the row at `x`, or for null the overall values.
  select(x) {
    const { xs, series, steps, unit, describe, overall } = this.chart;
    const row = x === null ? null : this.#rowAt(x);
    this.cursor.hidden = true;
    if (row !== null) this.highlight(xs[row], xs[steps ? row + 1 : row]);
    const entries = series.map((one) => {
      const value = row === null ? one.overall : one.values[row];
      const text = element("b", "", Number.isFinite(value) ? quantity(value, unit) : "");
      return element("div", "entry", swatch(one.style, one.color), element("span", "", one.name), text, element("small", "", one.help));
    });
    this.legend.replaceChildren(element("div", "caption", row === null ? overall : describe(row)), ...entries.reverse());
  }

  // The interval that holds `x`, or the point nearest to it.
  #rowAt(x) {
    const { xs, steps } = this.chart;
    const before = clamp(xs.findLastIndex((one) => one <= x), 0, xs.length - (steps ? 2 : 1));
    return !steps && xs[before + 1] - x < x - xs[before] ? before + 1 : before;
  }

  #boxBetween(graph, from, to) {
    const { y, h } = graph.getArea();
    const [left, right] = [from, to].map((x) => graph.toDomXCoord(clamp(x, ...this.viewport.range)));
    return { left: `${left}px`, width: `${right - left}px`, top: `${y}px`, height: `${h}px` };
  }

  #annotate(graph) {
    const { marks = [], shade } = this.chart;
    const [from, to] = this.viewport.range;
    const drawMark = ({ x, y, label }) =>
      styled(element("div", x > (from + to) / 2 ? "mark leftward" : "mark", element("span", "", label)), {
        left: `${graph.toDomXCoord(x)}px`,
        top: `${graph.toDomYCoord(y)}px`,
      });
    this.notes.replaceChildren(...marks.filter(({ x }) => x >= from && x <= to).map(drawMark));
    if (shade?.to > from) this.notes.prepend(styled(element("div", "shade", shade.label), this.#boxBetween(graph, shade.from, shade.to)));
  }
}
