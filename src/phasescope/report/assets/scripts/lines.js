// Drawing a chart: its lines and bands, the events behind them, and the steps to keep.
"use strict";

const MOST_MARKED_READINGS = 12;
const HEADROOM = 0.08;
// Lines are drawn in a square of this side, which the browser stretches to fill the plot.
const SIDE = 1000;

/** The indices of a line's readings that are in view, and of one more on each side. */
function readingsInView({ x }) {
  const [first, last] = [0, 1].map((share) => placeAmong(x, axis.valueAt(share)));
  return Array.from({ length: Math.ceil(last) - Math.floor(first) + 1 }, (_, i) => Math.floor(first) + i);
}

/** A scale for the readings in view. A guide, such as the level of chance, does not stretch it. */
function valueScale({ lines, log }) {
  let [low, high] = [Infinity, -Infinity];
  for (const line of lines.filter(({ guide }) => !guide)) {
    for (const i of readingsInView(line)) {
      [low, high] = [Math.min(low, (line.low ?? line.y)[i]), Math.max(high, (line.high ?? line.y)[i])];
    }
  }
  const scale = new Scale(low, high, log, Number.MIN_VALUE);
  scale.range = [scale.positionAt(-HEADROOM), scale.positionAt(1 + HEADROOM)];
  return scale;
}

function lineShapes(line, down) {
  const indices = readingsInView(line);
  const trace = (values) => indices.map((i) => [axis.share(line.x[i]), down(values[i])].map((share) => (SIDE * share).toFixed(1)));
  const style = `--colour: ${line.colour}; stroke-dasharray: ${line.dashes}`;
  const stroke = svg("polyline", { points: trace(line.y), style, class: line.guide ? "guide" : "" });
  return line.low ? [svg("polygon", { points: [...trace(line.low), ...trace(line.high).reverse()], style }), stroke] : [stroke];
}

function dotShapes(line, down, steps, className, r) {
  const indices = steps.filter(inView).map((step) => nearestIndex(line.x, step));
  return indices.map((i) => {
    const [cx, cy] = [axis.share(line.x[i]), down(line.y[i])].map(percent);
    return svg("circle", { cx, cy, r, class: className, style: `--colour: ${line.colour}` });
  });
}

function lineMarks(line, down) {
  const few = line.x.length <= MOST_MARKED_READINGS && !line.guide;
  return [
    ...dotShapes(line, down, few ? [...line.x] : [], "reading", 2.5),
    ...dotShapes(line, down, line.tied ?? [], "tied", line.tied?.length > 60 ? 1.8 : 3.2),
    ...dotShapes(line, down, line.kept === undefined ? [] : [line.kept], SEVERAL_RUNS ? "kept among-runs" : "kept", 6),
  ];
}

/** A brief event is shaded, and a gradual one is a bar along the top. The spotlight is framed. */
function eventShades(runs) {
  const alone = runs.length === 1;
  const shades = runs.flatMap((run, place) =>
    run.events.filter(({ brief, own, tone }) => own && (brief || alone || tone === "bad")).map(({ start, end, tone, brief, leading }) => {
      const shape = brief ? spanShape(start, end, "shade") : spanShape(start, end, "stretch", 3);
      if (!brief) shape.setAttribute("y", 4 * place);
      shape.classList.toggle("lesser", !leading);
      return styled(shape, { "--colour": alone ? `var(--${tone})` : run.colour });
    }),
  );
  return spotlight.span ? [...shades, spanShape(...spotlight.span, "lit")] : shades;
}

function drawChart(plot, chart) {
  const scale = valueScale(chart);
  const down = (value) => 1 - scale.share(value);
  const ticks = scale.ticks(plot.clientHeight > 120 ? 6 : 4);
  const grid = ticks.map((value) => percent(down(value))).map((y) => svg("line", { x2: "100%", y1: y, y2: y }));
  const stretched = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none" };
  return [
    svg("svg", {}, ...eventShades(chart.runs.map((index) => DATA.runs[index])), ...grid),
    svg("svg", stretched, ...chart.lines.toReversed().flatMap((line) => lineShapes(line, down))),
    svg("svg", { class: "marks" }, ...chart.lines.flatMap((line) => lineMarks(line, down))),
    ...tickLabels(plot, ticks, down),
  ];
}
