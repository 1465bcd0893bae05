// One run over time: the ledger, and below it the queues, preemptions and hits.
"use strict";

const WASTE = [
  { key: "rounding_bytes", name: "Rounding", color: "orange", help: "empty slots in each request's last block" },
  { key: "out_of_window_bytes", name: "Out of window", color: "red", help: "tokens that a window has moved past" },
  { key: "reserved_bytes", name: "Reserved", color: "purple", help: "set aside for tokens still to come" },
  { key: "padding_bytes", name: "Padding", color: "yellow", help: "filler that evens out pages, and scales" },
];

const COUNTS = ["preemptions", "prompt_tokens", "hit_tokens"];
const MOST_INTERVALS = 130;

const largest = (values) => Math.max(0, ...values);
const total = (values) => values.reduce((sum, value) => sum + value, 0);

// The largest of `units`, as [name, size], of which `amount` is at least `least`.
const unitFor = (amount, units, least) => units.findLast(([, size]) => amount >= least * size) ?? units[0];
const byteUnit = (bytes) => unitFor(bytes, ["B", "KiB", "MiB", "GiB", "TiB"].map((name, i) => [name, 1024 ** i]), 1);
const timeUnit = (seconds) => unitFor(seconds, [["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600]], 5);

function formatBytes(bytes) {
  const [name, size] = byteUnit(bytes);
  return withUnit(name)(bytes / size);
}

// The intervals between two times, merged into few enough to read. Zooming in shows finer ones.
function viewOf(run, from, to) {
  const { seconds } = run;
  const first = Math.min(Math.max(0, seconds.findLastIndex((time) => time <= from)), seconds.length - 2);
  const end = Math.min(Math.max(first + 1, seconds.findLastIndex((time) => time < to) + 1), seconds.length - 1);
  const stride = Math.ceil((end - first) / MOST_INTERVALS);
  const starts = Array.from({ length: Math.ceil((end - first) / stride) }, (_, i) => first + i * stride);
  const merge = (key, values, start) => {
    const stop = Math.min(start + stride, end);
    const part = values.slice(start, stop);
    if (key.startsWith("peak_")) return largest(part);
    if (COUNTS.includes(key)) return total(part);
    const weighted = part.map((value, i) => value * (seconds[start + i + 1] - seconds[start + i]));
    return total(weighted) / (seconds[stop] - seconds[start]) || 0;
  };
  // A last point, which repeats the one before, ends the last interval.
  const merged = (key, values) => [...starts, starts.at(-1)].map((start) => merge(key, values, start));
  return {
    ...run,
    seconds: [...starts, end].map((i) => seconds[i]),
    columns: Object.fromEntries(Object.entries(run.columns).map(([key, values]) => [key, merged(key, values)])),
  };
}

// Stands each band on the one before it.
function stack(bands) {
  let base = bands[0].values.map(() => 0);
  return bands.map((band) => {
    const placed = { shown: band.values, ...band, style: "band", base };
    base = placed.values = band.values.map((value, i) => value + placed.base[i]);
    return placed;
  });
}

function column(run, key, look) {
  return { values: run.columns[key], overall: run.overall[key], style: "line", ...look };
}

const wasteBands = (run) => WASTE.filter(({ key }) => largest(run.columns[key]) > 0).map((look) => column(run, look.key, look));

function ledgerSeries(run, wholePool) {
  const { logical_bytes: logical, shared_bytes: shared, allocated_bytes: allocated } = run.columns;
  const stored = logical.map((bytes, i) => Math.max(0, bytes - shared[i]));
  // Shared blocks can hold waste too. Where that leaves less than the waste, it shrinks to fit.
  const waste = wasteBands(run).map((band, _, all) => ({
    ...band,
    shown: band.values,
    values: band.values.map((bytes, i) => bytes * Math.min(1, allocated[i] / total(all.map((one) => one.values[i])) || 0)),
  }));
  const bounded = wholePool && run.capacity !== null;
  const bands = stack([
    { name: "Payload stored", color: "payload", help: "keys and values in use, one copy of each",
      values: stored, overall: Math.max(0, run.overall.logical_bytes - run.overall.shared_bytes) },
    ...waste,
    wholePool && column(run, "cached_bytes", { name: "Cached", color: "cached", help: "idle, kept for prefix hits until needed" }),
    bounded && column(run, "free_bytes", { name: "Free", color: "free", help: "holds nothing" }),
  ].filter(Boolean));
  const sharing = { name: "Saved by sharing", color: "blue", help: "takes no memory, so it hangs below zero",
    style: "hatch", values: shared.map((bytes) => -bytes), shown: shared };
  return [
    largest(shared) > 0 && column(run, "shared_bytes", sharing),
    ...bands,
    column(run, "peak_allocated_bytes", { name: "Peak allocated", color: "faint", style: "thin", help: "the highest instant of each interval" }),
    column(run, "logical_bytes", { name: "Logical payload", color: "blue", help: "what requests need, as if none shared" }),
    column(run, "allocated_bytes", { name: "Allocated", color: "ink", help: "held by requests: payload stored plus waste" }),
    bounded && { name: "Capacity", color: "faint", style: "dashed", values: logical.map(() => run.capacity), overall: run.capacity },
  ].filter(Boolean);
}

function hitSeries({ columns, overall }) {
  const percent = (hit, prompt) => (100 * hit) / prompt;
  const shown = columns.hit_tokens.map((hit, i) => percent(hit, columns.prompt_tokens[i]));
  return [{ name: "Hit rate", color: "green", style: "band", help: "the share of prompt tokens found in the cache",
    values: shown.map((rate) => rate || 0), shown, overall: percent(overall.hit_tokens, overall.prompt_tokens) }];
}

function bytesChart(title, series, height) {
  const [yLabel, size] = byteUnit(largest(series.map((one) => largest(one.values))));
  const scale = (values) => values?.map((bytes) => bytes / size);
  const scaled = series.map((one) => ({ ...one, shown: one.shown ?? one.values, values: scale(one.values), base: scale(one.base) }));
  return { title, series: scaled, yLabel, format: formatBytes, height };
}

function timelineCharts(run, wholePool) {
  const waste = wasteBands(run);
  const requests = [
    column(run, "peak_waiting", { name: "Peak waiting", color: "red", style: "thin" }),
    column(run, "waiting", { name: "Waiting", color: "red" }),
    column(run, "peak_running", { name: "Peak running", color: "blue", style: "thin" }),
    column(run, "running", { name: "Running", color: "blue" }),
  ];
  const preempted = { name: "Preemptions", color: "red", style: "band", help: "memory ran out, so a request lost its blocks and had to start again" };
  const host = { name: "Resident", color: "cached", style: "band", help: "blocks kept in CPU memory" };
  const dwarfed = wholePool && run.overall.peak_allocated_bytes < (run.capacity ?? 0) / 4;
  return [
    bytesChart(run.replicas > 1 ? `Summed over ${run.replicas} replicas` : "", ledgerSeries(run, wholePool), 440),
    dwarfed && bytesChart("What requests hold, magnified", ledgerSeries(run, false), 300),
    waste.length > 0 && bytesChart("The waste alone, magnified", stack(waste), 160),
    largest(run.columns.host_bytes) > 0 && bytesChart("Host tier", [column(run, "host_bytes", host)], 140),
    { title: "Requests", series: requests, yLabel: "requests", height: 160 },
    { title: "Preemptions", series: [column(run, "preemptions", preempted)], yLabel: "count", overallLabel: "in all", height: 130 },
    run.knows_hits && { title: "Prefix hit rate", series: hitSeries(run), yLabel: "% of tokens", overallLabel: "whole run", format: withUnit("%"), height: 140 },
  ].filter(Boolean);
}

// Returns the plots, which hover together.
function drawTimeline(parent, run, wholePool, zoom) {
  const [unit, size] = timeUnit(run.seconds.at(-1));
  const plots = timelineCharts(run, wholePool).map((chart) => {
    if (chart.title) parent.append(element("h3", "", chart.title));
    return new Plot(parent, {
      xs: run.seconds.map((seconds) => seconds / size),
      xLabel: `simulated time (${unit})`,
      describeX: (x) => `at ${x.toFixed(2)} ${unit}`,
      overallLabel: "whole run: means and peaks",
      format: number,
      options: { stepPlot: true, zoomCallback: (from, to) => zoom(from * size, to * size) },
      ...chart,
    });
  });
  plots.forEach((plot) => (plot.peers = plots));
  return plots;
}

function timelineSection(parent, { runs, first }) {
  const choice = element("select", "", ...runs.map((run) => element("option", "", run.label)));
  choice.selectedIndex = first;
  // An unbounded pool caches everything, which would dwarf the rest.
  const wholePool = Object.assign(element("input"), { type: "checkbox", checked: runs[first].capacity !== null });
  const charts = element("div");
  const controls = element("p", "", element("label", "", wholePool, " Show cached and free memory"));
  if (runs.length > 1) controls.prepend(element("label", "", "Run: ", choice), " \u2003");
  else if (runs[0].label) controls.prepend(`At ${runs[0].label} \u2003`);
  parent.append(controls, charts);

  let plots = [];
  let range = [0, Infinity];
  const draw = () => {
    const old = plots;
    const fresh = element("div");
    charts.append(fresh);
    plots = drawTimeline(fresh, viewOf(runs[choice.selectedIndex], ...range), wholePool.checked, zoom);
    old.forEach((plot) => plot.graph.destroy());
    charts.replaceChildren(fresh);
  };
  // The chart that asks is still handling its event, so it is replaced just afterwards.
  const zoom = (...times) => {
    range = times;
    setTimeout(draw);
  };
  controls.addEventListener("change", draw);
  charts.addEventListener("dblclick", () => zoom(0, Infinity));
  draw();
}
