// Small helpers. Users' text enters the page only as text nodes, never as markup.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A user's name, isolated so that right-to-left text does not reorder what stands beside it. */
const named = (text) => element("bdi", "", text);

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

/** Runs the action that is named after a key, in place of what the browser would do. */
function onKeys(node, actions) {
  node.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** The numbers in a base64 string, as a typed array of the class `Type`. */
function unpack(base64, Type) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Type(bytes.buffer);
}

/** Where `value` lies among increasing `values`, as an index with a fraction. */
function placeAmong(values, value) {
  let [low, high] = [0, values.length - 1];
  if (value <= values[low]) return low;
  if (value >= values[high]) return high;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low + (value - values[low]) / (values[high] - values[low]);
}

const nearestIndex = (values, value) => Math.round(placeAmong(values, value));
const nearest = (values, value) => values[nearestIndex(values, value)];
const sortedUnion = (lists) => Float64Array.from(new Set(lists.flatMap((list) => [...list]))).sort();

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

/** Calls `draw` while `node` is shown: at once, and after a change of its size or of a source. */
function keepDrawn(node, sources, draw) {
  const drawIfShown = () => node.checkVisibility?.() !== false && node.clientWidth && draw();
  let waiting = true;
  const request = () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      drawIfShown();
    });
  };
  for (const source of sources) source.follow(request);
  new ResizeObserver(request).observe(node);
  waiting = false;
  drawIfShown();
}
