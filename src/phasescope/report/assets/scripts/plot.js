// What the curves and the phase map have in common: their look, their zoom, and their clicks.
"use strict";

const pageStyle = getComputedStyle(document.querySelector(".explore"));
const styleOf = (name) => pageStyle.getPropertyValue(name).trim();

function timeAxisLayout() {
  return {
    type: axis.log ? "log" : "linear",
    range: [...axis.range],
    showgrid: false,
    zeroline: false,
    ticks: "outside",
    ticklen: 3,
    tickcolor: styleOf("--rule"),
    ticklabeloverflow: "hide past div",
    dtick: axis.log ? 1 : undefined,
  };
}

/** Draws into `node`. A click on it sets the clock, and a zoom moves every other plot too. */
async function timePlot(node, traces, layout) {
  const [l, r] = ["--plot-left", "--plot-right"].map((name) => parseFloat(styleOf(name)));
  const common = {
    margin: { l, r, t: 4, b: 20 },
    font: { family: pageStyle.fontFamily, size: 11, color: styleOf("--muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    xaxis: timeAxisLayout(),
    hoverdistance: -1,
    // On a touch screen a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  const options = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  await Plotly.newPlot(node, traces, { ...common, ...layout }, options);

  node.on("plotly_click", ({ points }) => goTo(points[0].x));
  node.on("plotly_doubleclick", () => axis.set({ range: axis.whole }));
  node.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) axis.set({ range: [...node.layout.xaxis.range] });
  });
  axis.follow(() => {
    const stale = axis.range.some((end, side) => end !== node.layout.xaxis.range[side]);
    if (stale) Plotly.relayout(node, { "xaxis.range": [...axis.range] });
  });
}
