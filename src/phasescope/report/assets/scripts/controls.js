// Moving the camera, which all the clouds on the page share.
"use strict";

const RADIANS_PER_PIXEL = 0.009;

function turnBy(right, down) {
  const pace = camera.view === "cone" ? 0.4 : 1;
  const pitch = clamp(camera.pitch + pace * down, -Math.PI / 2, Math.PI / 2);
  camera.set({ yaw: camera.yaw + pace * right, pitch });
}

const zoomBy = (factor) => camera.set({ zoom: clamp(camera.zoom * factor, 0.3, 20) });

function face([x, y, z]) {
  camera.set({ yaw: -Math.atan2(x, z), pitch: Math.asin(clamp(y, -1, 1)) });
}

/** Dragging rotates, and a double click resets. `onTap` gets a press that did not move. */
function rotateOnDrag(canvas, onTap) {
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    press = { x: event.clientX, y: event.clientY, travel: 0 };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (!press) return;
    const [right, down] = [x - press.x, y - press.y];
    press = { x, y, travel: press.travel + Math.hypot(right, down) };
    turnBy(RADIANS_PER_PIXEL * right, RADIANS_PER_PIXEL * down);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.travel < 4) onTap?.(event);
  });
  canvas.addEventListener("lostpointercapture", () => (press = null));
  canvas.addEventListener("dblclick", () => camera.set(FIRST_POSE));
}

function steerByWheelAndKeys(canvas) {
  const actions = {
    ArrowLeft: () => turnBy(-0.15, 0),
    ArrowRight: () => turnBy(0.15, 0),
    ArrowUp: () => turnBy(0, -0.15),
    ArrowDown: () => turnBy(0, 0.15),
    "+": () => zoomBy(1.25),
    "-": () => zoomBy(0.8),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 600));
  }, { passive: false });
}
