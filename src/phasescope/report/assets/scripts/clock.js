// What all parts of the page share: the time axis, the present step, and the spotlight.
"use strict";

const stepLists = DATA.stepLists.map((packed) => unpack(packed, Float64Array));

const SEVERAL_RUNS = DATA.runs.some(({ name }) => name !== DATA.runs[0].name);

const axis = new Scale(DATA.time.first, DATA.time.last, DATA.time.log, DATA.time.floor);

// `time` is always a step at which something was recorded. Only while the player runs is
// `gliding` set, to a time between two snapshots.
const clock = new Shared({ time: DATA.time.opensAt, gliding: null });
const goTo = (time) => clock.set({ time, gliding: null });

// A zoomed axis slides along, so that the present step stays in view.
clock.follow(() => {
  const share = axis.share(clock.time);
  if (axis.range !== axis.whole && (share < 0 || share > 1)) axis.zoom(1, clock.time);
});

// The event, class or example that the reader has picked. `rows` are its rows of the probe, or
// `rowsIn` those of each run. `span` is its time, and `runs` are those that hold the same rows.
const NO_SPOTLIGHT = { runs: [], title: null, event: null, code: null, row: null, rows: null, rowsIn: null, span: null };
const spotlight = new Shared(NO_SPOTLIGHT);
const putInSpotlight = (run, what) => spotlight.set({ ...NO_SPOTLIGHT, runs: run.sameRows, ...what });
const inSpotlight = (run) => spotlight.runs.includes(run.index);
const litRows = (run) => (inSpotlight(run) ? (spotlight.rowsIn?.[run.index] ?? spotlight.rows) : null);

const runOf = (node) => DATA.runs[node.closest("[data-run]").dataset.run];
const eventAt = (run, time) => run.events.find(({ start, end, brief, own }) => own && brief && start < time && time < end);
