// The present moment, and the time axis that the curves, the phase strips and the map share.
"use strict";

function sortedSteps(lists) {
  return [...new Set(lists.flat())].sort((a, b) => a - b);
}

const curveSteps = sortedSteps(DATA.charts.flatMap((chart) => chart.lines.map((line) => line.x)));
const frameSteps = sortedSteps(DATA.runs.map((run) => run.cloud?.steps ?? []));

// On a log scale, step 0 stands a little before the next one.
const axis = new Scale(curveSteps[0], curveSteps.at(-1), DATA.logTime, curveSteps.find((step) => step > 0) / 2);
const clock = new Shared({ time: frameSteps.at(-1) ?? curveSteps.at(-1), playing: false });

const goTo = (time) => clock.set({ time, playing: false });
const inTransition = (run, time) => run.transitions.some(({ start, end }) => start < time && time < end);
