// The phase map: how far apart the shapes at every two moments are.
"use strict";

const MAP_COLOURS = [[0, "#10183a"], [0.25, "#27479e"], [0.55, "#7fa3dc"], [1, "#f6f4ee"]];

function drawMap(node) {
  const run = DATA.runs[node.dataset.run];
  const steps = run.map.steps.map((step) => axis.drawn(step));
  const shades = bytesOf(run.map.shades);
  const heatmap = {
    type: "heatmap",
    x: steps,
    y: steps,
    z: steps.map((_, row) => [...shades.subarray(row * steps.length, (row + 1) * steps.length)]),
    zmin: 0,
    zmax: 255,
    colorscale: MAP_COLOURS,
    showscale: false,
    hovertemplate: "%{x} and %{y}<extra></extra>",
  };
  const marks = run.transitions.map(({ start, end }) => ({
    type: "rect",
    x0: axis.drawn(start),
    x1: axis.drawn(end),
    y0: axis.drawn(start),
    y1: axis.drawn(end),
    line: { color: styleOf("--glow"), width: 2 },
  }));
  const yaxis = { ...timeAxisLayout(), range: axis.whole.toReversed(), fixedrange: true };
  return timePlot(node, [heatmap], { shapes: marks, yaxis });
}
