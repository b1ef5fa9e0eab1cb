// Charts and their readings. A value is never shown without the step at which it was read.
"use strict";

function unpackedLine(line) {
  const series = ["y", "low", "high"].filter((key) => line[key]).map((key) => [key, unpack(line[key], Float64Array)]);
  return { ...line, ...Object.fromEntries(series), x: stepLists[line.x] };
}

const charts = DATA.charts.map((chart) => ({ ...chart, lines: chart.lines.map(unpackedLine) }));

function singleLineChart(run, label, x, y, digits = 3) {
  const line = { label, x, y, digits, unit: run.unit, colour: run.colour, dashes: "none" };
  return { runs: [run.index], log: false, lines: [line] };
}

/** One line's reading nearest to `step`. If it was read at another step, that step is named. */
function readingOf(line, step) {
  const i = nearestIndex(line.x, step);
  const dash = styled(element("i", `dash${line.guide || line.dashes !== "none" ? " broken" : ""}`), { "--colour": line.colour });
  const reading = element("span", "reading", dash, named(line.label), " ", element("b", "", figure(line.y[i], line.digits)));
  if (line.low) {
    const [low, high] = [line.low[i], line.high[i]].map((value) => figure(value, line.digits));
    reading.append(element("span", "interval", ` (${low} to ${high})`));
  }
  if (line.x[i] !== step && !line.level) reading.append(element("span", "elsewhen", ` at ${momentText(line.x[i], line.unit)}`));
  return reading;
}

const readSteps = ({ lines }) => sortedUnion([...new Set(lines.filter((line) => !line.guide).map((line) => line.x))]);

function readingsAt(chart, step) {
  return [element("span", "when", momentText(step)), ...chart.lines.map((line) => readingOf(line, step))];
}

/** Draws the chart that `chartNow` returns in `block`, and keeps its readings on the clock. */
function startChart(block, chartNow) {
  const [plot, readings] = [block.querySelector(".plot"), block.querySelector(".readings")];
  const steps = () => (chartNow().steps ??= readSteps(chartNow()));
  const read = () => readings.replaceChildren(...readingsAt(chartNow(), nearest(steps(), clock.time)));
  if (chartNow()) read();
  keepDrawn(plot, [clock, spotlight], read);
  timePlot(plot, {
    steps,
    draw: () => drawChart(plot, chartNow()),
    describe: (step) => readingsAt(chartNow(), step),
  });
}

function startCharts() {
  for (const block of all("[data-chart]")) startChart(block, () => charts[block.dataset.chart]);
  const button = document.querySelector(".zoom-out");
  axis.follow(() => (button.hidden = axis.range === axis.whole));
  button.addEventListener("click", () => {
    axis.set({ range: axis.whole });
    lastPlot?.focus({ preventScroll: true });
  });
  all(".save").forEach(startSaving);
}
