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

/** A drag moves the camera, a pinch zooms, and a double click resets. `onTap` gets a still press. */
function steerByDrag(canvas, viewNow, onTap) {
  const fingers = new Map();
  let travel = 0;
  canvas.addEventListener("pointerdown", ({ pointerId, clientX, clientY }) => {
    travel = fingers.size ? Infinity : 0;
    fingers.set(pointerId, [clientX, clientY]);
    canvas.setPointerCapture(pointerId);
  });
  canvas.addEventListener("pointermove", ({ pointerId, clientX: x, clientY: y }) => {
    if (!fingers.has(pointerId)) return;
    const [fromX, fromY] = fingers.get(pointerId);
    const other = [...fingers].find(([id]) => id !== pointerId)?.[1];
    fingers.set(pointerId, [x, y]);
    travel += Math.hypot(x - fromX, y - fromY);
    if (other) zoomBy(Math.hypot(x - other[0], y - other[1]) / (Math.hypot(fromX - other[0], fromY - other[1]) || 1));
    else if (travel < Infinity) moveBy(viewNow(), x - fromX, y - fromY);
  });
  // A finger's click comes after its release, and would hit whatever had been scrolled under it by then.
  canvas.addEventListener("click", (event) => travel < 4 && onTap?.(event));
  canvas.addEventListener("lostpointercapture", ({ pointerId }) => fingers.delete(pointerId));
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
  onKeys(canvas, actions);
  // The wheel by itself scrolls the page. A pinch on a trackpad arrives as a wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-clamp(event.deltaY, -100, 100) / 600));
  }, { passive: false });
}
