// Moving the camera, which all the clouds on the page share.
"use strict";

const RADIANS_PER_PIXEL = 0.009;
const PIXELS_PER_KEY = 16;

/** A drag of so many pixels turns the cloud, or slides the flat map. */
function moveBy(view, right, down) {
  if (view === "neighbours") {
    return camera.set({ pan: [camera.pan[0] + right / camera.zoom, camera.pan[1] + down / camera.zoom] });
  }
  const pace = RADIANS_PER_PIXEL * (view === "cone" ? 0.4 : 1);
  const pitch = clamp(camera.pitch + pace * down, -Math.PI / 2, Math.PI / 2);
  camera.set({ yaw: camera.yaw + pace * right, pitch });
}

const zoomBy = (factor) => camera.set({ zoom: clamp(camera.zoom * factor, 0.3, 20) });

function face([x, y, z]) {
  camera.set({ yaw: -Math.atan2(x, z), pitch: Math.asin(clamp(y, -1, 1)) });
}

/** Dragging moves the camera, and a double click resets. `onTap` gets a press that did not move. */
function steerByDrag(canvas, viewNow, onTap) {
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    press = { x: event.clientX, y: event.clientY, travel: 0 };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (!press) return;
    const [right, down] = [x - press.x, y - press.y];
    press = { x, y, travel: press.travel + Math.hypot(right, down) };
    moveBy(viewNow(), right, down);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.travel < 4) onTap?.(event);
  });
  canvas.addEventListener("lostpointercapture", () => (press = null));
  canvas.addEventListener("dblclick", () => camera.set(FIRST_POSE));
}

function steerByWheelAndKeys(canvas, viewNow) {
  const actions = {
    ArrowLeft: () => moveBy(viewNow(), -PIXELS_PER_KEY, 0),
    ArrowRight: () => moveBy(viewNow(), PIXELS_PER_KEY, 0),
    ArrowUp: () => moveBy(viewNow(), 0, -PIXELS_PER_KEY),
    ArrowDown: () => moveBy(viewNow(), 0, PIXELS_PER_KEY),
    "+": () => zoomBy(1.25),
    "-": () => zoomBy(0.8),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  // The wheel by itself scrolls the page. A pinch on a trackpad arrives as a wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 600));
  }, { passive: false });
}
