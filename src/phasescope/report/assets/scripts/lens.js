// From a point of a frame to its pixel: as it is, on the sphere, within a cone, or on the flat map.
"use strict";

const FIRST_POSE = { yaw: 0, pitch: (20 * Math.PI) / 180, zoom: 1, pan: [0, 0] };
const CONE_ANGLE = Math.PI / 4;
const EYE_DISTANCE = 12; // In radii of the cloud: near enough for depth, too far to distort.
const MARGIN = 16;
// The picture is fitted to this share of the points. The others are pinned to its edge.
const FITTED = 0.99;
const MOST_FITTED_FRAMES = 24;

const camera = new Shared(FIRST_POSE);

/** The direction of point `index` from the space's origin. */
function directionOf({ xyz, origin }, index) {
  const offset = origin.map((value, i) => xyz[3 * index + i] - value);
  const length = Math.hypot(...offset) || 1;
  return offset.map((value) => value / length);
}

/** A function from a place in space to its place on the screen, and its nearness to the eye. */
function turned(view, { yaw, pitch }) {
  if (view === "neighbours") return (x, y) => ({ x, y, near: 0 });
  const [sinYaw, cosYaw, sinPitch, cosPitch] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
  return (x, y, z) => {
    const toward = z * cosYaw - x * sinYaw;
    const near = y * sinPitch + toward * cosPitch;
    const growth = view === "cloud" ? EYE_DISTANCE / Math.max(EYE_DISTANCE - near, EYE_DISTANCE / 2) : 1;
    return { x: growth * (x * cosYaw + z * sinYaw), y: growth * (y * cosPitch - toward * sinPitch), near };
  };
}

/** The centre and the half sides of a box that holds these frames, as they are first seen. */
function boxAround(frames, view) {
  if (view === "sphere" || view === "cone") {
    const half = view === "cone" ? Math.sin(CONE_ANGLE) : 1;
    return { x: { centre: 0, half }, y: { centre: 0, half } };
  }
  const turn = turned(view, FIRST_POSE);
  const stride = Math.ceil(frames.length / MOST_FITTED_FRAMES);
  const places = frames.filter((_, i) => i % stride === 0).flatMap(({ xyz }) =>
    Array.from({ length: xyz.length / 3 }, (_, i) => turn(xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2])),
  );
  const side = (key) => {
    const sorted = Float32Array.from(places, (place) => place[key]).sort();
    const outside = Math.floor(((1 - FITTED) / 4) * sorted.length);
    const [low, high] = [sorted[outside], sorted.at(-1 - outside)];
    return { centre: (low + high) / 2, half: Math.max((high - low) / 2, 0.5) };
  };
  return { x: side("x"), y: side("y") };
}

/** `project` gives the pixel of a place in space, and `locate` that of a frame's point. */
function lensFor(view, box, width, height) {
  const turn = turned(view, camera);
  const scale = camera.zoom * Math.min((width / 2 - MARGIN) / box.x.half, (height / 2 - MARGIN) / box.y.half);
  const [panX, panY] = view === "neighbours" ? camera.pan.map((pixels) => pixels * camera.zoom) : [0, 0];
  const project = (...place) => {
    const { x, y, near } = turn(...place);
    return { x: width / 2 + panX + scale * (x - box.x.centre), y: height / 2 + panY - scale * (y - box.y.centre), near };
  };
  const asDirections = view === "sphere" || view === "cone";
  const pinning = camera.zoom <= 1 && !panX && !panY;
  const locate = (frame, index) => {
    const dot = project(...(asDirections ? directionOf(frame, index) : frame.xyz.subarray(3 * index, 3 * index + 3)));
    const [x, y] = pinning ? [clamp(dot.x, 4, width - 4), clamp(dot.y, 4, height - 4)] : [dot.x, dot.y];
    return { x, y, near: dot.near, index, pinned: x !== dot.x || y !== dot.y };
  };
  return { project, locate, scale, view };
}
