// A dygraphs chart with a legend beside it that reads out the values under the pointer.
"use strict";

// Strings among `children` become text, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const number = (value) =>
  value.toLocaleString("en-US", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

const withUnit = (unit) => (value) => number(value) + (unit === "%" ? "" : " ") + unit;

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
  return ({ drawingContext: context, dygraph, points, color: fill }) => {
    const floor = (point) => dygraph.toDomYCoord(base ? base[point.idx] : 0);
    context.fillStyle = style === "hatch" ? hatching(context, fill) : fill;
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
  const band = { plotter: bandPlotter(series), highlightCircleSize: 0 };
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
  return { color: color(series.color), ...styles[series.style] };
}

// A series has a name, a help text, a color, a style, and `values`, one for each of `xs`. It may
// have a `base` to stand on, `shown` values for the legend, and an `overall` one for when the
// pointer is away. The first series is drawn first, and listed last.
class Plot {
  constructor(parent, { xs, series, xLabel, yLabel, describeX, format, overallLabel = "", height, options }) {
    Object.assign(this, { xs, series, describeX, format, overallLabel });
    this.peers = [this];
    this.legend = element("div", "legend");
    const canvas = element("div");
    canvas.style.height = `${height}px`;
    parent.append(element("div", "plot", canvas, this.legend));
    const rows = xs.map((x, i) => [x, ...series.map((one) => one.values[i])]);
    this.graph = new Dygraph(canvas, rows, {
      labels: ["x", ...series.map((one) => one.name)],
      series: Object.fromEntries(series.map((one) => [one.name, seriesOptions(one)])),
      xlabel: xLabel,
      ylabel: yLabel,
      legend: "never",
      includeZero: true,
      axisLineColor: color("faint"),
      gridLineColor: color("rule"),
      highlightCallback: (_event, _x, _points, row) => this.peers.forEach((plot) => plot.select(row)),
      unhighlightCallback: () => this.peers.forEach((plot) => plot.select(false)),
      ...options,
      axes: {
        x: { axisLabelFormatter: number, axisLabelWidth: 80, drawGrid: false, ...options.x },
        y: { axisLabelFormatter: (value) => number(Math.abs(value)), axisLabelWidth: 58, pixelsPerLabel: 32, ...options.y },
      },
    });
    this.select(false);
  }

  select(row) {
    this.graph.setSelection(row);
    const entries = this.series.map((one) => {
      const value = row === false ? one.overall : (one.shown ?? one.values)[row];
      const swatch = element("span", `swatch ${one.style}`);
      swatch.style.color = color(one.color);
      const text = element("b", "", Number.isFinite(value) ? this.format(value) : "");
      return element("div", "entry", swatch, one.name, text, element("small", "", one.help ?? ""));
    });
    const heading = row === false ? this.overallLabel : this.describeX(this.xs[row]);
    this.legend.replaceChildren(element("div", "caption", heading || "\u00a0"), ...entries.reverse());
  }
}
