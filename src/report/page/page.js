// Lays out the sections that src/report/page.h describes.
"use strict";

function tableSection(parent, { rows: [header, ...rows], best = [] }) {
  const cells = (tag, row) => row.map((cell, i) => element(tag, header[i] === "notes" ? "words" : "", cell));
  const kind = (row, i) => (best.includes(i) ? "best" : row[0].startsWith("= ") ? "sum" : "");
  const lines = rows.map((row, i) => element("tr", kind(row, i), ...cells("td", row)));
  const scroller = element("div", "scroll", element("table", "", element("tr", "", ...cells("th", header)), ...lines));
  const table = element("div", "table", element("p", "more", "Scroll sideways for more →"), scroller);
  const hint = () => {
    table.classList.toggle("wide", scroller.scrollWidth > scroller.clientWidth + 1);
    table.classList.toggle("at-end", scroller.scrollLeft + scroller.clientWidth >= scroller.scrollWidth - 1);
  };
  scroller.onscroll = hint;
  new ResizeObserver(hint).observe(scroller);
  parent.append(table);
}

function barsSection(parent, { charts }) {
  const drawChart = ({ title, better, bars }) => {
    const scale = largest(bars.flatMap((bar) => [bar.value, bar.spread?.max])) || 1;
    const span = (tag, className, from, to) =>
      styled(element(tag, className), { left: `${(100 * from) / scale}%`, width: `${(100 * (to - from)) / scale}%` });
    const drawBar = (bar) => {
      const track = element("span", "track", span("i", bar.marked ? "marked" : "", 0, bar.value));
      if (bar.spread) track.append(span("u", "", bar.spread.min, bar.spread.max));
      return element("div", bar.best ? "bar best" : "bar", element("span", "", bar.label), track, element("span", "", bar.text));
    };
    return element("div", "", element("h3", "", title, element("small", "", ` ${better} is better`)), ...bars.map(drawBar));
  };
  parent.append(element("div", "bars", ...charts.map(drawChart)));
}

function linesSection(parent, { series, x_label: xLabel, x_unit: xUnit, y_label: yLabel, y_unit: unit, height }) {
  const points = series.flatMap((one) => one.points);
  const values = [...new Set(points.map(([x]) => x))].sort((a, b) => a - b);
  const xAxis = axisFor(values, xUnit, 8);
  const yAxis = axisFor(points.map(([, y]) => y), unit, unit === "%" ? Infinity : 10);
  const place = (one) => {
    const byX = new Map(one.points);
    const ys = values.map((x) => byX.get(x) ?? null);
    const overall = one.style === "dashed" ? one.points[0]?.[1] : null; // a limit is level
    return { ...one, overall, values: ys, places: ys.map((y) => (y === null ? null : yAxis.place(y))) };
  };
  const xs = values.map(xAxis.place);
  const chart = { xs, xAxis, yAxis, unit, series: series.map(place).reverse(), overall: "", describe: (row) => quantity(values[row], xUnit) };
  const title = (label, axis) => (axis.logarithmic ? `${label}, on a logarithmic scale` : label);
  const viewport = new Viewport(() => [chart]);
  parent.append(element("div", "controls", element("span", "axis-title", title(yLabel, yAxis)), gestureHelp()));
  const plot = new Plot(parent, viewport, { name: `${yLabel} against ${xLabel}`, height });
  plot.frame.after(element("p", "axis-title under", title(xLabel, xAxis)));
  const margin = (xs.at(-1) - xs[0]) / 40 || 1;
  viewport.show([plot], [xs[0] - margin, xs.at(-1) + margin], margin / 100);
}

function figuresSection(parent, { figures }) {
  const draw = ([name, value, detail]) => element("div", "", element("span", "", name), element("b", "", value), element("small", "", detail));
  parent.append(element("div", "figures", ...figures.map(draw)));
}

function factsSection(parent, { facts }) {
  parent.append(element("dl", "", ...facts.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)])));
}

function notesSection(parent, { tone, lines }) {
  parent.append(element("div", tone, ...lines.map((line) => element("p", "", line))));
}

function settingsSection(parent, { command, settings }) {
  const all = element("details", "", element("summary", "", "Every setting, defaults included"));
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  tableSection(all, { rows: [["setting", "value"], ...Object.entries(settings).map(([name, value]) => [name, text(value)])] });
  parent.append(element("pre", "", command), all);
}

const SECTIONS = {
  bars: barsSection,
  facts: factsSection,
  figures: figuresSection,
  lines: linesSection,
  notes: notesSection,
  settings: settingsSection,
  table: tableSection,
  timeline: timelineSection,
};

function drawPage(page) {
  const main = document.querySelector("main");
  document.title = page.title;
  main.append(element("h1", "", page.title), element("p", "caption subtitle", page.subtitle));
  if (page.deployment) main.append(element("p", "caption subtitle", page.deployment));
  for (const section of page.sections) {
    const parent = main.appendChild(element("section", section.kind + "-section"));
    if (section.title) parent.append(element("h2", "", section.title));
    if (section.caption) parent.append(element("p", "caption", section.caption));
    SECTIONS[section.kind](parent, section);
  }
}

drawPage(JSON.parse(document.getElementById("data").textContent));
