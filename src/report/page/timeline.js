// Runs over time. src/report/timeline_data.h says what a run holds.
"use strict";

const PIXELS_PER_INTERVAL = 9;
const FEWEST_INTERVALS = 4;

// The run's intervals between two times, merged into at most about `most`. Zooming in shows finer
// ones. They are merged from the run's start, so that panning does not change them.
function mergeIntervals({ seconds, columns }, from, to, most) {
  const last = seconds.length - 1;
  const first = clamp(seconds.findLastIndex((time) => time <= from), 0, last - 1);
  const end = clamp(seconds.findLastIndex((time) => time < to) + 1, first + 1, last);
  const stride = Math.ceil((end - first) / most);
  const starts = multiplesBetween(first - (first % stride), end - 1, stride);
  const rowsFrom = (start) => multiplesBetween(start, Math.min(start + stride, last) - 1, 1);
  const length = (row) => seconds[row + 1] - seconds[row];
  const rules = {
    peak: (values, rows) => largest(rows.map((row) => values[row])),
    sum: (values, rows) => total(rows.map((row) => values[row])),
    mean: (values, rows) => total(rows.map((row) => values[row] * length(row))) / total(rows.map(length)),
  };
  // A last row, which repeats the one before, ends the last interval.
  const groups = [...starts, starts.at(-1)].map(rowsFrom);
  const merge = ({ values, merge: rule }) =>
    groups.map((rows) => {
      const known = rows.filter((row) => Number.isFinite(values[row]));
      return known.length > 0 ? rules[rule](values, known) : NaN;
    });
  return {
    seconds: [...starts, Math.min(starts.at(-1) + stride, last)].map((row) => seconds[row]),
    columns: columns.map(merge),
  };
}

// Stands each band on the one before it, and hangs a hatch below zero.
function placeSeries(series, { seconds, columns }) {
  let top = seconds.map(() => 0);
  return series.map((one) => {
    let values = columns[one.column] ?? seconds.map(() => one.overall);
    if (one.per !== null) values = values.map((value, row) => (100 * value) / columns[one.per][row]);
    if (one.style === "hatch") return { ...one, values, places: values.map((value) => -value) };
    if (one.style !== "band") return { ...one, values, places: values };
    const base = top;
    top = values.map((value, row) => base[row] + (value || 0));
    return { ...one, values, base, places: top };
  });
}

function timelineCharts(run, view, showsIdle) {
  const end = run.seconds.at(-1);
  const xAxis = run.origin === null ? elapsedAxis(end) : timeOfDayAxis(run.origin, end);
  return run.charts.map((chart) => ({
    ...chart,
    xs: view.seconds,
    steps: true,
    xAxis,
    yAxis: linearAxis(chart.unit, { whole: chart.unit === "" }),
    series: placeSeries(chart.series.filter((one) => showsIdle || !one.idle), view),
    describe: (row) => xAxis.describe(view.seconds[row], view.seconds[row + 1]),
    shade: { from: 0, to: run.warmup, label: "warm-up" },
  }));
}

function timelineSection(parent, { runs, first }) {
  const choice = element("select", "", ...runs.map((run) => element("option", "", run.label)));
  choice.selectedIndex = first;
  const showsIdle = Object.assign(element("input"), { type: "checkbox", checked: runs[first].shows_idle });
  const controls = element("div", "controls", element("label", "", showsIdle, " Show cached and free memory"), gestureHelp());
  if (runs.length > 1) controls.prepend(element("label", "", "Run: ", choice));
  else if (runs[0].label) controls.prepend(element("span", "", `At ${runs[0].label}`));
  const charts = element("div");
  parent.append(controls, charts);

  const viewport = new Viewport((from, to) => {
    const run = runs[choice.selectedIndex];
    const most = Math.max(50, charts.clientWidth / PIXELS_PER_INTERVAL);
    return timelineCharts(run, mergeIntervals(run, from, to, most), showsIdle.checked);
  });
  const showRun = () => {
    const run = runs[choice.selectedIndex];
    const end = run.seconds.at(-1) || 1;
    charts.replaceChildren();
    const plots = run.charts.map(({ title, caption, height }) => {
      if (title) charts.append(element("h3", "", title));
      if (caption) charts.append(element("p", "caption", caption));
      return new Plot(charts, viewport, { name: title || "The ledger over time", height });
    });
    viewport.show(plots, [0, end], Math.min(end, (FEWEST_INTERVALS * end) / run.seconds.length));
  };
  choice.onchange = showRun;
  showsIdle.onchange = () => viewport.drawSoon();
  showRun();
}
