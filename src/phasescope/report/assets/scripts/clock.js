// What all parts of the page share: the time axis, the present step, and the spotlight.
"use strict";

const stepLists = DATA.stepLists.map((packed) => unpack(packed, Float64Array));

const axis = new Scale(DATA.time.first, DATA.time.last, DATA.time.log, DATA.time.floor);

// `time` is always a step at which something was recorded. Only while the player runs is
// `gliding` set, to a time between two snapshots.
const clock = new Shared({ time: DATA.time.opensAt, gliding: null });
const goTo = (time) => clock.set({ time, gliding: null });

// The event, class or example that the reader has picked. `rows` are its rows of the probe,
// `span` its stretch of time, and `runs` the runs in which those rows mean the same.
const NO_SPOTLIGHT = { runs: [], title: null, event: null, code: null, row: null, rows: null, span: null };
const spotlight = new Shared(NO_SPOTLIGHT);
const putInSpotlight = (run, what) => spotlight.set({ ...NO_SPOTLIGHT, runs: run.sameRows, ...what });
const inSpotlight = (run) => spotlight.runs.includes(run.index);

const runOf = (node) => DATA.runs[node.closest("[data-run]").dataset.run];
const eventAt = (run, time) => run.events.find(({ start, end, brief }) => brief && start < time && time < end);
