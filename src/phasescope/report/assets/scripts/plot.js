// What every picture over time has in common: its axes, its zoom, and its clicks.
// Places are shares of the picture and never pixels, so they hold at any size, on paper too.
"use strict";

const PIXELS_PER_TIME_TICK = 72;
const SHORTEST_DRAG = 8;

// The plot that was used last gets the focus back from the button that zooms out.
let lastPlot = null;

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const percent = (share) => `${100 * share}%`;
const inView = (step) => axis.share(step) > -1e-9 && axis.share(step) < 1 + 1e-9;

// The axis of a run with one reading is wider than the run.
const isOnRecord = (step) => DATA.time.first < DATA.time.last || step === DATA.time.first;

function spanShape(start, end, className, height = "100%") {
  const [x, width] = [axis.share(start), axis.share(end) - axis.share(start)].map(percent);
  return svg("rect", { x, width, height, class: className });
}

/** Tick labels under and beside a plot. `height` gives a value's share of the way down. */
function tickLabels(plot, values = [], height = null) {
  const times = axis.ticks(clamp(Math.floor(plot.clientWidth / PIXELS_PER_TIME_TICK), 4, 10)).filter(isOnRecord);
  const label = (side, value, place) => styled(element("span", `tick ${side}`, tickText(value, side === "under" ? times : values)), place);
  return [
    ...times.map((step) => label("under", step, { left: percent(axis.share(step)) })),
    ...values.map((value) => label("beside", value, { top: percent(height(value)) })),
  ];
}

/** A click goes to the nearest of `steps`, a drag zooms every plot, and hovering shows a tip. */
function followPointer(plot, { steps, describe, pick }) {
  const [brush, tip] = [element("i", "brush"), element("div", "plot-tip")];
  plot.append(brush, tip);
  let pressed = null;
  const sharesOf = ({ clientX, clientY }) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  };
  const stepAt = (share) => {
    const [known, place] = [steps(), placeAmong(steps(), axis.valueAt(share))];
    const beside = [Math.round(place), Math.floor(place), Math.ceil(place)].map((index) => known[index]);
    return beside.find(inView) ?? beside[0];
  };

  plot.addEventListener("pointerdown", (event) => {
    if (event.target.closest("button")) return;
    [pressed] = sharesOf(event);
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    const [across, down] = sharesOf(event);
    const edges = pressed === null ? Array(2).fill(clamp(axis.share(stepAt(across)), 0, 1)) : [across, pressed];
    styled(brush, { left: percent(Math.min(...edges)), width: percent(Math.abs(edges[0] - edges[1])) });
    tip.replaceChildren(...describe(stepAt(across), down));
    styled(tip, { left: percent(across), translate: `${percent(-across)} -100%` });
  });
  plot.addEventListener("pointerup", (event) => {
    if (pressed === null) return;
    const [across, down] = sharesOf(event);
    const [from, to] = [pressed, across].sort((a, b) => a - b);
    if ((to - from) * plot.clientWidth < SHORTEST_DRAG) {
      pick?.(down);
      goTo(stepAt(across));
    } else if (stepAt(from) < stepAt(to)) {
      axis.set({ range: [axis.positionAt(from), axis.positionAt(to)] });
      if (!inView(clock.time) && inView(stepAt(0.5))) goTo(stepAt(0.5));
    }
  });
  plot.addEventListener("lostpointercapture", () => {
    pressed = null;
    brush.style.width = 0;
  });
  plot.addEventListener("dblclick", () => axis.set({ range: axis.whole }));
}

/** The arrow keys, Home and End step through the readings. Plus and minus zoom, and 0 zooms out. */
function followKeys(plot, { steps }) {
  const actions = {
    ArrowLeft: () => goTo(steps().findLast((step) => step < clock.time) ?? steps()[0]),
    ArrowRight: () => goTo(steps().find((step) => step > clock.time) ?? steps().at(-1)),
    Home: () => goTo(steps()[0]),
    End: () => goTo(steps().at(-1)),
    "+": () => axis.zoom(2, clock.time),
    "-": () => axis.zoom(0.5, clock.time),
    0: () => axis.set({ range: axis.whole }),
  };
  plot.tabIndex = 0;
  plot.addEventListener("focus", () => (lastPlot = plot));
  onKeys(plot, actions);
}

/** Keeps `plot` filled with what `picture.draw` returns, and marks the present step on it. */
function timePlot(plot, picture) {
  const [layer, marker] = [element("div", "layer"), element("i", "now")];
  plot.append(layer, marker);
  keepDrawn(plot, [axis, spotlight], () => layer.replaceChildren(...picture.draw()));
  const moveMarker = () => {
    marker.hidden = !inView(clock.time);
    marker.style.left = percent(axis.share(clock.time));
  };
  for (const source of [clock, axis]) source.follow(moveMarker);
  followPointer(plot, picture);
  followKeys(plot, picture);
}

/** A canvas with one column for each sliver of the time axis, so any spacing of steps draws true. */
function timeCanvas(steps, columns, rows, colourAt) {
  const image = new ImageData(columns, rows);
  for (const [x, snapshot] of snapshotsAcross(steps, columns).entries()) {
    for (let y = 0; snapshot !== null && y < rows; y++) image.data.set(colourAt(snapshot, y), 4 * (y * columns + x));
  }
  const canvas = Object.assign(element("canvas", ""), { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function snapshotsAcross(steps, columns) {
  return Array.from({ length: columns }, (_, column) => {
    const step = axis.valueAt((column + 0.5) / columns);
    return step < steps[0] || step > steps.at(-1) ? null : nearestIndex(steps, step);
  });
}
