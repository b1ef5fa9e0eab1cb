// The curves, with the transitions shaded, and the strip of phases above them.
"use strict";

const MOST_MARKED_READINGS = 12;
const HEADROOM = 0.06;

/** A scale for the values in view, so that zooming past the opening fall shows what follows. */
function valueScale({ lines, log }) {
  const values = lines.flatMap((line) => {
    const [first, last] = [0, 1].map((share) => placeAmong(line.x, axis.valueAt(share)));
    const inView = (series) => series.slice(Math.floor(first), Math.ceil(last) + 1);
    return [line.y, line.low ?? [], line.high ?? []].flatMap(inView);
  });
  const scale = new Scale(Math.min(...values), Math.max(...values), log);
  scale.range = [scale.positionAt(-HEADROOM), scale.positionAt(1 + HEADROOM)];
  return scale;
}

function lineShapes(line, pixel) {
  const trace = (values) => values.map((value, i) => pixel(line.x[i], value));
  const points = trace(line.y);
  const shapes = [svg("polyline", { points, stroke: line.colour, class: line.guide ? "guide" : "" })];
  if (line.low) {
    const outline = [...trace(line.low), ...trace(line.high).reverse()];
    shapes.unshift(svg("polygon", { points: outline, fill: line.colour }));
  }
  if (points.length <= MOST_MARKED_READINGS && !line.guide) {
    shapes.push(...points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: line.colour })));
  }
  return shapes;
}

function transitionShades() {
  return DATA.runs.flatMap((run) =>
    run.transitions.map(({ start, end }) => {
      const [x, width] = [axis.share(start), axis.share(end) - axis.share(start)].map(percent);
      const fill = DATA.runs.length > 1 ? `${run.colour}24` : "var(--accent-wash)";
      return svg("rect", { x, width, height: "100%", style: `fill: ${fill}` });
    }),
  );
}

function drawChart(plot, chart) {
  const scale = valueScale(chart);
  const { clientWidth: width, clientHeight: height } = plot;
  const down = (value) => 1 - scale.share(value);
  const pixel = (step, value) => [width * axis.share(step), height * down(value)];
  const ticks = scale.ticks(height > 120 ? 6 : 4);
  const grid = ticks.map((value) => percent(down(value))).map((y) => svg("line", { x2: "100%", y1: y, y2: y }));
  const lines = chart.lines.toReversed().flatMap((line) => lineShapes(line, pixel));
  return [svg("svg", {}, ...transitionShades(), ...grid, ...lines), ...tickLabels(plot, ticks, down)];
}

function readingAt({ x, y, guide }, step) {
  const ended = !guide && (step < x[0] || step > x.at(-1));
  return ended ? "–" : figure(y[nearestIndex(x, step)]);
}

function startChart(block) {
  const chart = DATA.charts[block.dataset.chart];
  const [plot, readings] = [block.querySelector(".plot"), all(".readings b", block)];
  clock.follow(() => {
    chart.lines.forEach((line, i) => (readings[i].textContent = readingAt(line, clock.time)));
  });
  const describe = (step) => {
    const values = chart.lines.filter((line) => !line.guide).map((line) => readingAt(line, step));
    return `${DATA.unit} ${stepText(step)}:  ${values.join(" · ")}`;
  };
  timePlot(plot, () => drawChart(plot, chart), describe);
}

function placeInStrip(button) {
  const { start, end, at } = button.dataset;
  axis.follow(() => {
    const [left, right] = [start, end].map((step) => clamp(axis.share(Number(step)), 0, 1));
    button.hidden = left === right;
    Object.assign(button.style, { left: percent(left), width: percent(right - left) });
  });
  const middle = Number(at ?? (Number(start) + Number(end)) / 2);
  button.addEventListener("click", () => goTo(curveSteps[nearestIndex(curveSteps, middle)]));
}

function showNow(marker) {
  const share = axis.share(clock.time);
  marker.hidden = share < 0 || share > 1;
  marker.style.left = percent(share);
}

function startTimeline() {
  all(".strip button").forEach(placeInStrip);
  all(".chart").forEach(startChart);
  for (const marker of all(".now")) {
    for (const source of [clock, axis]) source.follow(() => showNow(marker));
  }
}
