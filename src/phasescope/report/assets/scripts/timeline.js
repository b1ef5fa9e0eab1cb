// The curves, with the transitions shaded, and the strip of phases above them.
"use strict";

function lineTraces(line) {
  const x = line.x.map((step) => axis.drawn(step));
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const band = [
    { ...edge, y: line.low },
    { ...edge, y: line.high, fill: "tonexty", fillcolor: `${line.colour}30` },
  ];
  const trace = {
    x,
    y: line.y,
    mode: x.length < 12 && !line.guide ? "lines+markers" : "lines",
    line: { color: line.colour, width: line.guide ? 1.2 : 1.6, dash: line.guide ? "dot" : "solid" },
    ...(line.guide ? { hoverinfo: "skip" } : { hovertemplate: "%{y:.3~g}<extra></extra>" }),
  };
  return line.low ? [...band, trace] : [trace];
}

function transitionShades() {
  const alone = DATA.runs.length === 1;
  return DATA.runs.flatMap((run) =>
    run.transitions.map(({ start, end }) => ({
      type: "rect",
      layer: "below",
      x0: axis.drawn(start),
      x1: axis.drawn(end),
      yref: "paper",
      y0: 0,
      y1: 1,
      fillcolor: alone ? styleOf("--accent-wash") : `${run.colour}22`,
      line: { width: 0 },
    })),
  );
}

/** Plotly labels every digit of a short log axis, which is too many for so low a chart. */
function logTicks(chart) {
  const values = chart.lines.flatMap((line) => line.y);
  const [low, high] = [Math.min(...values), Math.max(...values)].map(Math.log10);
  return { type: "log", dtick: Math.ceil((high - low) / 4), exponentformat: "power" };
}

function drawChart(block) {
  const chart = DATA.charts[block.dataset.chart];
  const readings = all(".readings b", block);
  clock.follow(() =>
    chart.lines.forEach((line, index) => {
      readings[index].textContent = figure(line.y[nearestIndex(line.x, clock.time)]);
    }),
  );
  return timePlot(block.querySelector(".plot"), chart.lines.flatMap(lineTraces), {
    hovermode: "x",
    shapes: transitionShades(),
    yaxis: {
      fixedrange: true,
      zeroline: false,
      gridcolor: "#00000012",
      ticklabelstandoff: 4,
      ...(chart.log ? logTicks(chart) : { nticks: 4 }),
    },
  });
}

function placeInStrip(button) {
  const { start, end, at } = button.dataset;
  axis.follow(() => {
    const [left, right] = [start, end].map((step) => clamp(axis.share(Number(step)), 0, 1));
    button.hidden = left === right;
    button.style.left = `${100 * left}%`;
    button.style.width = `${100 * (right - left)}%`;
  });
  button.addEventListener("click", () => goTo(Number(at ?? (Number(start) + Number(end)) / 2)));
}

function showNow() {
  const share = axis.share(clock.time);
  const { style } = document.querySelector(".explore");
  style.setProperty("--now", share);
  style.setProperty("--now-visibility", share >= 0 && share <= 1 ? "visible" : "hidden");
}

function startTimeline() {
  all(".strip button").forEach(placeInStrip);
  clock.follow(showNow);
  axis.follow(showNow);
  const more = document.querySelector(".more");
  more?.addEventListener("toggle", () => all(".chart", more).forEach(drawChart), { once: true });
  return Promise.all(all(".curves > .chart").map(drawChart));
}
