// The present moment, and the time axis that the curves, the phase strips and the map share.
"use strict";

class TimeAxis extends Shared {
  constructor(steps, log) {
    super({ log });
    // A log scale has no place for step 0, so it stands a little before the next one.
    this.floor = log ? steps.find((step) => step > 0) / 2 : -Infinity;
    const [first, last] = [steps[0], steps.at(-1)].map((step) => this.position(step));
    this.whole = first < last ? [first, last] : [first - 1, last + 1];
    this.range = this.whole;
  }

  drawn(step) {
    return Math.max(step, this.floor);
  }

  /** A step in the units of Plotly's ranges. */
  position(step) {
    return this.log ? Math.log10(this.drawn(step)) : step;
  }

  /** How far along the visible axis a step lies, from 0 to 1. */
  share(step) {
    return (this.position(step) - this.range[0]) / (this.range[1] - this.range[0]);
  }
}

function sortedSteps(lists) {
  return [...new Set(lists.flat())].sort((a, b) => a - b);
}

const curveSteps = sortedSteps(DATA.charts.flatMap((chart) => chart.lines.map((line) => line.x)));
const frameSteps = sortedSteps(DATA.runs.map((run) => run.cloud?.steps ?? []));
const axis = new TimeAxis(curveSteps, DATA.logTime);
const clock = new Shared({ time: frameSteps.at(-1) ?? curveSteps.at(-1), playing: false });

const goTo = (time) => clock.set({ time, playing: false });
const inTransition = (run, time) => run.transitions.some(({ start, end }) => start < time && time < end);
