// What every section builds its elements with.
"use strict";

// Strings among `children` become text, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

// A colour of page.css, as the present theme has it. A canvas cannot follow the variable itself.
const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const swatch = (style, color) => styled(element("span", `swatch ${style}`), { color: `var(--${color})` });

const largest = (values) => Math.max(0, ...values.filter(Number.isFinite));
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
