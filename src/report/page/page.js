// Lays out the sections that src/report/page.h describes.
"use strict";

function tableSection(parent, { rows: [header, ...rows] }) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => element(tag, header[i] === "notes" ? "words" : "", cell)));
  parent.append(element("div", "scroll", element("table", "", line("th", header), ...rows.map((row) => line("td", row)))));
}

function barsSection(parent, { charts }) {
  const drawChart = ({ title, better, bars }) => {
    const scale = largest(bars.map((bar) => Math.max(bar.value, bar.spread?.max ?? 0))) || 1;
    const span = (tag, className, from, to) => {
      const made = element(tag, className);
      Object.assign(made.style, { left: `${(100 * from) / scale}%`, width: `${(100 * (to - from)) / scale}%` });
      return made;
    };
    const drawBar = (bar) => {
      const track = element("span", "track", span("i", bar.marked ? "marked" : "", 0, bar.value));
      if (bar.spread) track.append(span("u", "", bar.spread.min, bar.spread.max));
      return element("div", "bar", element("span", "", bar.label), track, element("span", "", bar.text));
    };
    return element("div", "", element("h3", "", title, element("small", "", ` ${better} is better`)), ...bars.map(drawBar));
  };
  parent.append(element("div", "bars", ...charts.map(drawChart)));
}

function linesSection(parent, { series, x_label: xLabel, x_unit: xUnit, y_label: yLabel, y_unit: yUnit, height }) {
  const xs = [...new Set(series.flatMap((one) => one.points.map(([x]) => x)))].sort((a, b) => a - b);
  const place = (one) => {
    const byX = new Map(one.points);
    return { ...one, values: xs.map((x) => byX.get(x) ?? null) };
  };
  // dygraphs pads by a distance, which takes a logarithmic axis below zero and leaves it blank.
  const logscale = xs[0] > 0 && xs.at(-1) > 8 * xs[0];
  const room = logscale ? { dateWindow: [xs[0] / 1.1, xs.at(-1) * 1.1] } : { xRangePad: 8 };
  new Plot(parent, {
    xs, series: series.map(place).reverse(), yLabel, height,
    xLabel: logscale ? `${xLabel}, on a logarithmic scale` : xLabel,
    describeX: withUnit(xUnit),
    format: withUnit(yUnit),
    options: { connectSeparatedPoints: true, yRangePad: 10, ...room, x: { logscale } },
  });
}

function figuresSection(parent, { figures }) {
  const draw = ([name, value, detail]) => element("div", "", name, element("b", "", value), element("small", "", detail));
  parent.append(element("div", "figures", ...figures.map(draw)));
}

function notesSection(parent, { tone, lines }) {
  parent.append(element("div", tone, ...lines.map((line) => element("p", "", line))));
}

function settingsSection(parent, { command, settings }) {
  const all = element("details", "", element("summary", "", "Every setting, defaults included"));
  tableSection(all, { rows: [["setting", "value"], ...Object.entries(settings).map(([name, value]) => [name, String(value)])] });
  parent.append(element("pre", "", command), all);
}

const SECTIONS = {
  bars: barsSection,
  figures: figuresSection,
  lines: linesSection,
  notes: notesSection,
  settings: settingsSection,
  table: tableSection,
  timeline: timelineSection,
};

function drawPage() {
  const page = JSON.parse(document.getElementById("data").textContent);
  const main = document.querySelector("main");
  document.title = page.title;
  main.replaceChildren(element("h1", "", page.title), element("p", "caption", page.subtitle));
  for (const section of page.sections) {
    const parent = main.appendChild(element("section", section.kind + "-section"));
    if (section.title) parent.append(element("h2", "", section.title));
    if (section.caption) parent.append(element("p", "caption", section.caption));
    SECTIONS[section.kind](parent, section);
  }
}

drawPage();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawPage);
