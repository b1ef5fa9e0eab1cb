// The moving clouds, which follow the clock, and the still ones before and after a transition.
"use strict";

const REACH_IN_PIXELS = 10;

function showMoment(scene, run, cloud) {
  const step = cloud.steps[nearestIndex(cloud.steps, clock.time)];
  const changing = inTransition(run, step);
  const phase = run.phases.find(({ start, end }) => start <= step && step <= end);
  scene.querySelector(".moment b").textContent = `${run.unit} ${stepText(step)}`;
  const label = scene.querySelector(".phase");
  label.textContent = changing ? "Transition" : (phase?.title ?? "");
  label.classList.toggle("changing", changing);
}

function showTip(scene, cloud, dot) {
  const tip = scene.querySelector(".tip");
  tip.hidden = !dot;
  if (!dot) return;
  tip.replaceChildren(...tipContent(cloud, dot.index));
  const left = dot.x > scene.clientWidth / 2 ? dot.x - tip.offsetWidth - 12 : dot.x + 12;
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${Math.max(dot.y - tip.offsetHeight - 8, 0)}px`;
}

function startScene(scene, cloud) {
  const canvas = scene.querySelector("canvas");
  let dots = [];
  const dotAt = ({ offsetX, offsetY }) => {
    const gap = (dot) => Math.hypot(dot.x - offsetX, dot.y - offsetY);
    const within = dots.filter((dot) => gap(dot) < REACH_IN_PIXELS && (camera.view === "cloud" || dot.near > 0));
    return within.sort((a, b) => gap(a) - gap(b))[0];
  };
  keepDrawn(canvas, [clock, camera, cloud], () => {
    dots = drawCloud(canvas, cloud, clock.time);
    showTip(scene, cloud, null);
  });
  clock.follow(() => showMoment(scene, DATA.runs[scene.dataset.run], cloud));

  steerByWheelAndKeys(canvas);
  rotateOnDrag(canvas, (event) => {
    const dot = dotAt(event);
    if (dot && camera.view !== "cloud") face(directionOf(cloud.at(clock.time), dot.index));
    else showTip(scene, cloud, dot);
  });
  canvas.addEventListener("mousemove", (event) => event.buttons || showTip(scene, cloud, dotAt(event)));
  canvas.addEventListener("mouseleave", () => showTip(scene, cloud, null));

  const choice = scene.querySelector("select");
  choice.append(...cloud.colourings.map(({ title }) => new Option(title)));
  choice.addEventListener("change", () => cloud.set({ colouring: cloud.colourings[choice.selectedIndex] }));
}

function startViews(cloud) {
  for (const button of all(".views button")) {
    const { view } = button.dataset;
    camera.follow(() => button.setAttribute("aria-pressed", camera.view === view));
    button.addEventListener("click", () => {
      camera.set({ ...FIRST_POSE, view });
      // A cone that pointed just anywhere might be empty.
      if (view === "cone") face(directionOf(cloud.at(clock.time), 0));
    });
  }
  for (const button of all(".zoom")) {
    button.addEventListener("click", () => zoomBy(Number(button.dataset.factor)));
  }
}

function startStage() {
  const clouds = DATA.runs.map((run) => run.cloud && new Cloud(run.cloud));
  const present = clouds.filter(Boolean);
  if (present.every((cloud) => cloud.spherical)) camera.set({ view: "sphere" });
  startViews(present[0]);
  for (const key of all(".key")) {
    const cloud = clouds[key.dataset.run];
    cloud.follow(() => key.replaceChildren(...colourKey(cloud.colouring)));
  }
  for (const scene of all(".scene")) startScene(scene, clouds[scene.dataset.run]);
  for (const canvas of all(".still")) {
    const cloud = clouds[canvas.dataset.run];
    keepDrawn(canvas, [camera, cloud], () => drawCloud(canvas, cloud, Number(canvas.dataset.step)));
    rotateOnDrag(canvas);
  }
}
