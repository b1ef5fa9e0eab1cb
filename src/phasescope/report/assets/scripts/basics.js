// Small helpers. Users' text enters the page only through `element`, and so only as text.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Where `value` lies among increasing `values`, as an index with a fraction. */
function placeAmong(values, value) {
  const next = values.findIndex((other) => other >= value);
  if (next === -1) return values.length - 1;
  if (next === 0) return 0;
  return next - (values[next] - value) / (values[next] - values[next - 1]);
}

const nearestIndex = (values, value) => Math.round(placeAmong(values, value));

function figure(value) {
  const size = Math.abs(value);
  let text = value.toPrecision(size < 1 ? 2 : 3);
  if (size >= 1000 && size < 1e7) text = Math.round(value).toLocaleString("en");
  else if (size === 0) text = "0";
  else if (size < 1e-3) text = value.toExponential(1);
  return text.replaceAll("-", "−");
}

const stepText = (step) => step.toLocaleString("en", { maximumFractionDigits: 4 });

/** Values that several parts of the page follow. */
class Shared {
  #followers = [];

  constructor(values) {
    Object.assign(this, values);
  }

  set(values) {
    Object.assign(this, values);
    for (const follower of this.#followers) follower();
  }

  /** Calls `follower` now, and after every change. */
  follow(follower) {
    this.#followers.push(follower);
    follower();
  }
}

/** Calls `draw` now, and again (once a screen frame at most) when `node` or a source changes. */
function keepDrawn(node, sources, draw) {
  let waiting = true;
  const request = () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
  for (const source of sources) source.follow(request);
  new ResizeObserver(request).observe(node);
  waiting = false;
  draw();
}
