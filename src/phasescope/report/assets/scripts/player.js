// Play, pause and scrub. Playing slows down in a transition, which is the part worth watching.
"use strict";

const CALM_SECONDS = 7;
const TRANSITION_SECONDS = 4;
const SLOWEST_FRAMES_A_SECOND = 2;

// Whether the way from each frame to the next lies in a transition.
const eventful = frameSteps.slice(1).map((step, index) =>
  DATA.runs.some((run) => inTransition(run, (step + frameSteps[index]) / 2)),
);

function framesASecond(frame) {
  const kind = eventful[frame];
  const alike = eventful.filter((other) => other === kind).length;
  const pace = Math.min(alike / (kind ? TRANSITION_SECONDS : CALM_SECONDS), eventful.length / CALM_SECONDS);
  return Math.max(pace, SLOWEST_FRAMES_A_SECOND);
}

let pendingTick = 0;

function play() {
  let previous = null;
  const tick = (now) => {
    if (!clock.playing) return;
    // A page that was hidden for a while goes on from where it was.
    const seconds = Math.min((now - (previous ?? now)) / 1000, 0.1);
    previous = now;
    const place = placeAmong(frameSteps, clock.time);
    const next = place + seconds * framesASecond(Math.floor(place));
    if (next >= frameSteps.length - 1) return goTo(frameSteps.at(-1));
    const [from, to] = frameSteps.slice(Math.floor(next));
    clock.set({ time: from + (next % 1) * (to - from) });
    pendingTick = requestAnimationFrame(tick);
  };
  clock.set({ playing: true, time: clock.time >= frameSteps.at(-1) ? frameSteps[0] : clock.time });
  cancelAnimationFrame(pendingTick);
  pendingTick = requestAnimationFrame(tick);
}

function trackGradient() {
  const stops = eventful.map((changing, index) => {
    const [from, to] = [index, index + 1].map((frame) => `${(100 * frame) / eventful.length}%`);
    return `var(${changing ? "--glow" : "--night-rule"}) ${from} ${to}`;
  });
  return `linear-gradient(to right, ${stops.join()})`;
}

function startPlayer() {
  const [button, scrub] = ["#play", "#scrub"].map((id) => document.querySelector(id));
  scrub.max = frameSteps.length - 1;
  scrub.style.setProperty("--track", trackGradient());
  scrub.addEventListener("input", () => goTo(frameSteps[scrub.value]));
  button.addEventListener("click", () => (clock.playing ? goTo(frameSteps[scrub.value]) : play()));
  clock.follow(() => {
    const label = clock.playing ? "Pause" : "Play";
    // Replacing the text between a press and its release would swallow the click.
    if (button.textContent !== label) button.textContent = label;
    scrub.value = nearestIndex(frameSteps, clock.time);
    scrub.setAttribute("aria-valuetext", stepText(frameSteps[scrub.value]));
  });
}
