// Play, pause and scrub. Playing slows down during an event, which is the part worth watching.
"use strict";

const CALM_SECONDS = 7;
const EVENT_SECONDS = 4;
const SLOWEST_FRAMES_A_SECOND = 2;

/** `eventful` says, for the way from each frame to the next, whether an event is under way. */
function framesASecond(eventful, frame) {
  const alike = eventful.filter((other) => other === eventful[frame]).length;
  const pace = Math.min(alike / (eventful[frame] ? EVENT_SECONDS : CALM_SECONDS), eventful.length / CALM_SECONDS);
  return Math.max(pace, SLOWEST_FRAMES_A_SECOND);
}

let pendingTick = 0;

function play(steps, eventful) {
  let previous = null;
  let place = clock.time >= steps.at(-1) ? 0 : nearestIndex(steps, clock.time);
  const advance = (seconds) => {
    place += seconds * framesASecond(eventful, Math.floor(place));
    if (place >= steps.length - 1) return goTo(steps.at(-1));
    const [from, to] = steps.slice(Math.floor(place));
    clock.set({ time: from, gliding: from + (place % 1) * (to - from) });
    pendingTick = requestAnimationFrame(tick);
  };
  const tick = (now) => {
    // A page that was hidden for a while goes on from where it was.
    if (clock.gliding !== null) advance(Math.min((now - (previous ?? now)) / 1000, 0.1));
    previous = now;
  };
  cancelAnimationFrame(pendingTick);
  advance(0);
}

function trackGradient(eventful) {
  const stops = eventful.map((changing, index) => {
    const [from, to] = [index, index + 1].map((frame) => percent(frame / eventful.length));
    return `var(${changing ? "--glow" : "--night-rule"}) ${from} ${to}`;
  });
  return `linear-gradient(to right, ${stops.join()})`;
}

function startPlayer(stage, staged) {
  const [button, scrub] = [".play", ".scrub"].map((part) => stage.querySelector(part));
  let [steps, eventful] = [[], []];
  const showClock = () => {
    const label = clock.gliding === null ? "Play" : "Pause";
    // Replacing the text between a press and its release would swallow the click.
    if (button.textContent !== label) button.textContent = label;
    scrub.value = nearestIndex(steps, clock.time);
    scrub.setAttribute("aria-valuetext", momentText(steps[scrub.value]));
  };
  const loadFilms = () => {
    steps = [...sortedUnion(staged.map((cloud) => cloud.filmOf(cloud.view).steps))];
    eventful = steps.slice(1).map((step, i) => staged.some(({ run }) => eventAt(run, (step + steps[i]) / 2)));
    styled(scrub, { "--track": trackGradient(eventful) }).max = steps.length - 1;
    showClock();
  };
  for (const cloud of staged) cloud.follow(loadFilms);
  clock.follow(showClock);
  scrub.addEventListener("input", () => goTo(steps[scrub.value]));
  button.addEventListener("click", () => (clock.gliding === null ? play(steps, eventful) : goTo(clock.time)));
}
