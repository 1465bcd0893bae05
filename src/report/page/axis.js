// Quantities as text, and the axes that measure them. A unit is "bytes", "ms", "%" or any name.
"use strict";

const MULTIPLES = {
  bytes: ["B", "KiB", "MiB", "GiB", "TiB"].map((name, i) => [name, 1024 ** i]),
  ms: [["µs", 1e-3], ["ms", 1], ["s", 1e3], ["min", 60e3], ["h", 3600e3]],
};

// The [name, size] in which `amount` reads best.
function multipleOf(unit, amount) {
  const multiples = MULTIPLES[unit] ?? [[unit, 1]];
  const least = (name) => (name === "min" || name === "h" ? 5 : 1);
  return multiples.findLast(([name, size]) => amount >= least(name) * size) ?? multiples.find(([, size]) => size === 1);
}

const fixed = (value, decimals) =>
  value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });

const named = (digits, name) => (name === "%" ? `${digits}%` : `${digits} ${name}`.trimEnd());

// Three significant digits, as in the terminal. Whole counts stay whole.
function quantity(value, unit) {
  const [name, size] = multipleOf(unit, value);
  const shown = value / size;
  if (unit === "%") return named(fixed(shown, 1), name);
  if (shown >= 100 || (size === 1 && Number.isInteger(shown))) return named(fixed(shown, 0), name);
  return named(shown.toLocaleString("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 }), name);
}

// Enough decimals to tell apart values that are `step` apart.
const decimalsFor = (step) => Math.min(12, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiplesBetween(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

// An axis gives each value a `place`, and has at most about `count` `ticks` between two places.
function linearAxis(unit, { whole = false } = {}) {
  const ticks = (from, to, count) => {
    const [name, size] = multipleOf(unit, to);
    const step = Math.max(whole ? 1 : 0, roundStep((to - from) / size / count));
    const label = (value) => named(fixed(Math.abs(value), decimalsFor(step)), name);
    return multiplesBetween(from / size, to / size, step).map((value) => ({ v: value * size, label: label(value) }));
  };
  return { place: (value) => value, ticks };
}

// Logarithmic in value + `offset`, so that an axis with an offset can show 0.
function logAxis(unit, offset = 0) {
  const place = (value) => Math.log10(value + offset);
  const ticks = (from, to, count) => {
    const [low, high] = [from, to].map((at) => 10 ** at - offset);
    if (high < 4 * low) return linearAxis(unit).ticks(low, high, count).map(({ v, label }) => ({ v: place(v), label }));
    const marks = offset > 0 && low <= 0 ? [{ v: place(0), label: "0" }] : [];
    for (let least = Math.max(low, offset); ; ) {
      const [name, size] = multipleOf(unit, least);
      const value = roundStep(least / size);
      if (value * size > high) return marks;
      marks.push({ v: place(value * size), label: named(fixed(value, decimalsFor(value)), name) });
      least = 10 ** (marks.at(-1).v + (to - from) / count) - offset;
    }
  };
  return { place, ticks };
}

// Logarithmic if the values span more than `ratio`.
function axisFor(values, unit, ratio) {
  const positive = values.filter((value) => value > 0);
  const least = Math.min(...positive);
  if (!(Math.max(...positive) > ratio * least)) return linearAxis(unit, { whole: !(unit in MULTIPLES) && values.every(Number.isInteger) });
  return { ...logAxis(unit, positive.length < values.length ? least : 0), logarithmic: true };
}

// Seconds since the first arrival. A time axis also describes the span between two of them.
function elapsedAxis(end) {
  const [name, size] = multipleOf("ms", end * 1e3);
  const inUnit = (seconds) => (seconds * 1e3) / size;
  const text = (seconds, step) => fixed(inUnit(seconds), decimalsFor(inUnit(step)));
  return {
    place: (seconds) => seconds,
    ticks(from, to, count) {
      const step = (roundStep(inUnit(to - from) / count) * size) / 1e3;
      return multiplesBetween(from, to, step).map((v) => ({ v, label: named(text(v, step), name) }));
    },
    describe: (from, to) => named(`${text(from, (to - from) / 2)} to ${text(to, (to - from) / 2)}`, name),
  };
}

// The same as times of day. `origin` is the first arrival, in seconds since 1970 on the log's clock.
function timeOfDayAxis(origin, end) {
  const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
  const steps = [1, 2, 5, 10, 15, 30].flatMap((n) => [n, n * MINUTE]).concat([1, 2, 3, 6, 12].map((n) => n * HOUR));
  const text = (seconds, step) => {
    const stamp = new Date(Math.round((origin + seconds) * 1e3)).toISOString().replace("T", " ");
    const length = step >= MINUTE ? 16 : step >= 1 ? 19 : 20 + Math.min(3, decimalsFor(step));
    return stamp.slice(end > DAY ? 5 : 11, length);
  };
  return {
    place: (seconds) => seconds,
    ticks(from, to, count) {
      const least = Math.max(1e-3, (to - from) / (end > DAY ? count / 1.4 : count));
      const step = least < 0.5 ? roundStep(least) : Math.min(DAY * roundStep(Math.max(1, least / DAY)), ...steps.filter((one) => one >= least));
      return multiplesBetween(origin + from, origin + to, step).map((at) => ({ v: at - origin, label: text(at - origin, step) }));
    },
    describe: (from, to) => `${text(from, (to - from) / 2)} to ${text(to, (to - from) / 2)}`,
  };
}
