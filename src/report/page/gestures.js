// How a mouse, fingers and keys move a plot's viewport.
"use strict";

const SLOP_PIXELS = 8; // a press that moves less than this is a click or a tap
const DOUBLE_TAP_MS = 400;

// Hover reads, a drag zooms in, a shift-drag pans, and a double click resets.
function followMouse(plot, viewport) {
  const { frame } = plot;
  let drag = null;
  const on = (type, handle) => frame.addEventListener(type, (event) => event.pointerType !== "touch" && handle(event));
  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { start: event.clientX, last: event.clientX, pans: event.shiftKey };
    frame.setPointerCapture(event.pointerId);
  });
  on("pointermove", ({ clientX }) => {
    if (drag?.pans) viewport.pan(plot.placeAt(drag.last) - plot.placeAt(clientX));
    else if (drag) plot.highlight(plot.placeAt(drag.start), plot.placeAt(clientX));
    else viewport.pointAt(plot.placeAt(clientX));
    if (drag) drag.last = clientX;
  });
  on("pointerup", ({ clientX }) => {
    if (drag && !drag.pans && Math.abs(clientX - drag.start) > SLOP_PIXELS) {
      viewport.zoomTo(...[drag.start, clientX].sort((a, b) => a - b).map((x) => plot.placeAt(x)));
    }
    drag = null;
  });
  on("pointerleave", () => viewport.pointAt(null));
  frame.addEventListener("dblclick", () => viewport.reset());
  // A pinch on a trackpad arrives as the wheel with Ctrl held.
  const wheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    viewport.magnify(Math.exp(clamp(-event.deltaY / 100, -0.5, 0.5)), plot.placeAt(event.clientX));
  };
  frame.addEventListener("wheel", wheel, { passive: false });
}

// A tap reads, a pinch zooms, a sideways drag pans what is zoomed, and a double tap resets. The
// frame's touch-action leaves swipes up and down to the browser, which scrolls the page.
function followFingers(plot, viewport) {
  const fingers = new Map();
  let tap = null; // the press in progress, while it may still be a tap
  let lastTapTime = -Infinity;
  const on = (type, handle) => plot.frame.addEventListener(type, (event) => event.pointerType === "touch" && handle(event));
  const spread = () => {
    const [a, b] = fingers.values();
    return Math.max(1, Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY));
  };
  on("pointerdown", (event) => {
    fingers.set(event.pointerId, event);
    tap = fingers.size === 1 ? event : null;
  });
  on("pointermove", (event) => {
    const before = fingers.get(event.pointerId);
    if (!before || (tap && Math.abs(event.clientX - tap.clientX) < SLOP_PIXELS)) return;
    tap = null;
    const spreadBefore = fingers.size === 2 && spread();
    fingers.set(event.pointerId, event);
    if (spreadBefore) {
      const other = [...fingers.values()].find((finger) => finger !== event);
      viewport.magnify(spread() / spreadBefore, plot.placeAt(other.clientX));
    } else if (viewport.zoomed) {
      viewport.pan(plot.placeAt(before.clientX) - plot.placeAt(event.clientX));
    } else {
      viewport.pointAt(plot.placeAt(event.clientX));
    }
  });
  on("pointerup", (event) => {
    fingers.delete(event.pointerId);
    if (!tap) return;
    const isSecond = event.timeStamp - lastTapTime < DOUBLE_TAP_MS;
    lastTapTime = event.timeStamp;
    if (isSecond) viewport.reset();
    viewport.pointAt(isSecond ? null : plot.placeAt(event.clientX));
  });
  on("pointercancel", (event) => fingers.delete(event.pointerId));
}

function followKeys(plot, viewport) {
  const anchor = () => viewport.cursor ?? viewport.range[0] + viewport.width / 2;
  const move = (direction) => (event) =>
    event.shiftKey ? viewport.pan((direction * viewport.width) / 4) : viewport.pointAt(plot.placeBeside(viewport.cursor, direction));
  const actions = {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    "+": () => viewport.magnify(2, anchor()),
    "=": () => viewport.magnify(2, anchor()),
    "-": () => viewport.magnify(1 / 2, anchor()),
    Escape() {
      viewport.reset();
      viewport.pointAt(null);
    },
  };
  plot.frame.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

const gestureHelp = () =>
  element(
    "p",
    "help",
    element("span", "with-mouse", "Point for values, drag to zoom, shift-drag to pan, double-click to reset. Keys: ← → + − Esc."),
    element("span", "with-touch", "Tap for values, pinch to zoom, drag to pan, double-tap to reset."),
  );
