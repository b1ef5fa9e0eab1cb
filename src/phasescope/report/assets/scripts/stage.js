// The moving clouds, which follow the clock, and the still ones before and after an event.
"use strict";

const REACH_IN_PIXELS = 10;

/** A cloud glides only while it plays, and then its caption names both recorded steps. */
function presentFrame(cloud) {
  const film = cloud.filmOf(cloud.view);
  return clock.gliding !== null && cloud.paired ? glidingFrame(film, clock.gliding) : frameAt(film, clock.time);
}

function showMoment(scene, run, [step, next], last) {
  const event = eventAt(run, step);
  const phase = run.phases.find(({ start, end }) => start <= step && step <= end);
  const words = [event?.title ?? phase?.title, step === run.kept && "the weights to keep"];
  if (clock.time > last) words.push("its last snapshot");
  else if (next === undefined && step !== clock.time) words.push(`the drawn snapshot nearest to ${stepText(clock.time)}`);
  scene.querySelector(".moment b").textContent = momentText(step, run.unit) + (next === undefined ? "" : ` → ${stepText(next)}`);
  const label = scene.querySelector(".moment .note");
  label.textContent = words.filter(Boolean).join(" · ");
  label.classList.toggle("changing", Boolean(event));
}

function showTip(scene, cloud, dot) {
  const [tip, canvas] = [".tip", "canvas"].map((part) => scene.querySelector(part));
  tip.hidden = !dot;
  if (!dot) return;
  tip.replaceChildren(...tipContent(cloud, dot.index));
  const left = dot.x > scene.clientWidth / 2 ? dot.x - tip.offsetWidth - 12 : dot.x + 12;
  const top = canvas.offsetTop + dot.y - tip.offsetHeight - 8;
  styled(tip, { left: `${Math.max(left, 0)}px`, top: `${Math.max(top, 0)}px` });
}

function startScene(scene, cloud) {
  const canvas = scene.querySelector("canvas");
  const boxes = {};
  const onSphere = () => cloud.view === "sphere" || cloud.view === "cone";
  cloud.dots = [];
  const dotAt = ({ offsetX, offsetY }) => {
    const gap = (dot) => Math.hypot(dot.x - offsetX, dot.y - offsetY);
    const within = cloud.dots.filter((dot) => gap(dot) < REACH_IN_PIXELS && (!onSphere() || dot.near > 0));
    return within.sort((a, b) => a.faded - b.faded || gap(a) - gap(b))[0];
  };
  keepDrawn(canvas, [clock, camera, cloud, spotlight], () => {
    const frame = presentFrame(cloud);
    boxes[cloud.view] ??= boxAround(cloud.filmOf(cloud.view).frames, cloud.view);
    cloud.dots = drawCloud(canvas, cloud, frame, cloud.view, boxes[cloud.view]);
    showMoment(scene, cloud.run, frame.steps, cloud.film.steps.at(-1));
    showTip(scene, cloud, null);
  });

  steerByWheelAndKeys(canvas, () => cloud.view);
  steerByDrag(canvas, () => cloud.view, (event) => {
    const dot = dotAt(event);
    if (dot && cloud.view === "cone") face(directionOf(presentFrame(cloud), dot.index));
    if (!dot || !cloud.paired) return;
    showExample(cloud.run, cloud.rows[dot.index]);
    revealExample(cloud.run);
  });
  canvas.addEventListener("mousemove", (event) => event.buttons || showTip(scene, cloud, dotAt(event)));
  canvas.addEventListener("mouseleave", () => showTip(scene, cloud, null));
}

function startViews(stage, staged) {
  for (const button of all(".views button", stage)) {
    const { view } = button.dataset;
    const able = staged.filter((cloud) => cloud.views.includes(view));
    able[0].follow(() => {
      button.setAttribute("aria-pressed", able.every((cloud) => cloud.view === view));
      stage.querySelector(`.hint [data-view="${view}"]`).hidden = able[0].view !== view;
    });
    button.addEventListener("click", async () => {
      button.setAttribute("aria-busy", true);
      for (const cloud of staged) await cloud.show(able.includes(cloud) ? view : "cloud");
      button.removeAttribute("aria-busy");
      camera.set(FIRST_POSE);
      // A cone that pointed just anywhere might be empty.
      if (view === "cone") face(directionOf(presentFrame(able[0]), 0));
    });
  }
  for (const button of all(".zoom", stage)) button.addEventListener("click", () => zoomBy(Number(button.dataset.factor)));
}

function startSpotlightBar(bar) {
  spotlight.follow(() => {
    bar.hidden = !spotlight.title;
    const title = (spotlight.title ?? []).map((part) => part.cloneNode?.(true) ?? part);
    bar.querySelector("span").replaceChildren(...title);
  });
  bar.querySelector(".clear").addEventListener("click", () => spotlight.set(NO_SPOTLIGHT));
  bar.querySelector(".go").addEventListener("click", () => bar.closest(".stage").scrollIntoView());
}

function startStage(stage) {
  const scenes = all(".scene", stage);
  const staged = scenes.map((scene) => clouds[scene.dataset.run]);
  scenes.forEach((scene, place) => startScene(scene, staged[place]));
  startViews(stage, staged);
  startPlayer(stage, staged);
  startSpotlightBar(stage.querySelector(".spotlight"));
}

/** Two stills share one scale, so that their sizes can be compared. */
function startStills(stills) {
  const cloud = clouds[stills.dataset.run];
  const canvases = all("canvas", stills);
  const frames = canvases.map((canvas) => frameAt(cloud.film, Number(canvas.dataset.step)));
  const viewNow = () => (cloud.view === "neighbours" ? "cloud" : cloud.view);
  const boxes = {};
  canvases.forEach((canvas, side) => {
    keepDrawn(canvas, [camera, cloud, spotlight], () => {
      drawCloud(canvas, cloud, frames[side], viewNow(), (boxes[viewNow()] ??= boxAround(frames, viewNow())));
    });
    steerByDrag(canvas, viewNow);
  });
}
