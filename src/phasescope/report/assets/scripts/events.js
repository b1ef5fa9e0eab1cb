// The events: their pins over the charts, their list, and the strip of phases.
"use strict";

const PIXELS_PER_PIN = 22;

function showEvent(run, event) {
  const { title, when, rows, start, end, at } = event;
  putInSpotlight(run, { title: [`${title}, ${when}`, ...(DATA.runs.length > 1 ? [" · ", named([run.name, run.layer].filter(Boolean).join(" · "))] : [])], event, rows, span: [start, end] });
  if (!inView(at)) axis.set({ range: axis.whole });
  goTo(event.shownAt);
}

/** Opens an event's evidence in the layer that shows it. */
function openEvent(from, number) {
  const { layer } = from.events[number];
  const having = DATA.runs.filter(({ name, events }) => name === from.name && events[number].own);
  const run = having.find((other) => other.layer === layer) ?? having[0] ?? from;
  const details = document.querySelector(`details[data-run="${run.index}"][data-event="${number}"]`);
  reveal(details);
  showEvent(run, run.events[number]);
  details.querySelector("summary").focus({ preventScroll: true });
  details.scrollIntoView();
}

function startEvent(details) {
  const run = runOf(details);
  const event = run.events[details.dataset.event];
  details.querySelector("summary").addEventListener("click", (click) => {
    click.preventDefault();
    if (spotlight.event === event) return spotlight.set(NO_SPOTLIGHT);
    if (!event.own) return openEvent(run, details.dataset.event);
    showEvent(run, event);
    details.scrollIntoView({ block: "nearest" });
  });
  // A class or an example that is picked from an event's evidence leaves that evidence open.
  spotlight.follow(() => {
    if (spotlight.event || !spotlight.title) details.open = spotlight.event === event;
  });
}

/** Pins stand over their events, but are moved apart where they would cover each other. */
function placePins(plot) {
  const pins = all(".pin", plot).map((pin) => ({ pin, at: runOf(pin).events[pin.dataset.event].at }));
  for (const { pin, at } of pins) pin.hidden = !inView(at);
  const shown = pins.filter(({ pin }) => !pin.hidden).sort((a, b) => a.at - b.at);
  const gap = Math.min(PIXELS_PER_PIN / plot.clientWidth, 1 / shown.length);
  let previous = -gap;
  shown.forEach(({ pin, at }, place) => {
    previous = Math.min(Math.max(axis.share(at), previous + gap), 1 - gap * (shown.length - 1 - place));
    pin.style.left = percent(previous);
  });
}

function startPhase(phase) {
  axis.follow(() => {
    const [left, right] = [phase.dataset.start, phase.dataset.end].map((step) => clamp(axis.share(Number(step)), 0, 1));
    phase.hidden = left === right;
    styled(phase, { left: percent(left), width: percent(right - left) });
  });
}

function startEvents() {
  all("details.event").forEach(startEvent);
  for (const pin of all("button.pin")) pin.addEventListener("click", () => openEvent(runOf(pin), pin.dataset.event));
  for (const plot of all(".main .plot")) keepDrawn(plot, [axis], () => placePins(plot));
  all(".phases [data-start]").forEach(startPhase);
}
