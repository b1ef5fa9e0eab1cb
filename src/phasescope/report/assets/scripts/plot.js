// What the curves and the phase map have in common: their axes, their zoom, and their clicks.
"use strict";

const PIXELS_PER_TIME_TICK = 64;
const SHORTEST_DRAG = 8;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const percent = (share) => `${100 * share}%`;

/** Tick labels under and beside a plot. `height` gives a value's share of the way down. */
function tickLabels(plot, values, height) {
  const label = (side, value, property, share) => {
    const made = element("span", `tick ${side}`, tickText(value));
    made.style[property] = percent(share);
    return made;
  };
  const times = axis.ticks(Math.max(Math.floor(plot.clientWidth / PIXELS_PER_TIME_TICK), 3));
  return [
    ...times.map((step) => label("under", step, "left", axis.share(step))),
    ...values.map((value) => label("beside", value, "top", height(value))),
  ];
}

/** A click sets the clock, a drag zooms every plot, and `describe` words the tip on hover. */
function followPointer(plot, describe) {
  const [brush, tip] = [element("i", "brush"), element("span", "plot-tip")];
  plot.append(brush, tip);
  let pressed = null;
  const sharesOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  };
  const stepAt = (share) => curveSteps[nearestIndex(curveSteps, axis.valueAt(share))];

  plot.addEventListener("pointerdown", (event) => {
    [pressed] = sharesOf(event);
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    const [across, down] = sharesOf(event);
    brush.style.left = percent(Math.min(across, pressed ?? across));
    brush.style.width = percent(Math.abs(across - (pressed ?? across)));
    tip.textContent = describe(stepAt(across), down);
    tip.style.left = percent(across);
    tip.style.translate = percent(-across);
  });
  plot.addEventListener("pointerup", (event) => {
    if (pressed === null) return;
    const [from, to] = [pressed, sharesOf(event)[0]].sort((a, b) => a - b);
    if ((to - from) * plot.clientWidth < SHORTEST_DRAG) goTo(stepAt(from));
    else if (stepAt(from) < stepAt(to)) axis.set({ range: [axis.positionAt(from), axis.positionAt(to)] });
  });
  plot.addEventListener("lostpointercapture", () => {
    pressed = null;
    brush.style.width = 0;
  });
  plot.addEventListener("dblclick", () => axis.set({ range: axis.whole }));
}

/** Fills `plot` with what `draw` returns, again whenever its size or the zoom changes. */
function timePlot(plot, draw, describe) {
  const layer = element("div", "layer");
  plot.append(layer);
  keepDrawn(plot, [axis], () => plot.clientWidth && layer.replaceChildren(...draw()));
  followPointer(plot, describe);
}
