// Draws a cloud on a 2-D canvas, which needs no GPU: as it is, on the sphere, or within a cone.
"use strict";

const FIRST_POSE = { yaw: 0, pitch: (20 * Math.PI) / 180, zoom: 1 };
const CONE_ANGLE = Math.PI / 4;
const EYE_DISTANCE = 9; // In radii of the cloud: near enough for depth, too far to distort.
const FLOOR = { height: -1.1, radius: 1.3 };
const CLOUD_ASPECT = 1.2; // Clouds lie level, so they need more width than height.
const HALF_HEIGHTS = { cloud: 1.7, sphere: 1.08, cone: 1.08 * Math.sin(CONE_ANGLE) };

const camera = new Shared({ ...FIRST_POSE, view: "cloud" });

/** The direction of point `index` from the space's origin. */
function directionOf({ xyz, origin }, index) {
  const offset = origin.map((value, i) => xyz[3 * index + i] - value);
  const length = Math.hypot(...offset) || 1;
  return offset.map((value) => value / length);
}

/** A function from a place in space to its pixel, and its nearness to the eye. */
function projection(width, height) {
  const [sinYaw, cosYaw] = [Math.sin(camera.yaw), Math.cos(camera.yaw)];
  const [sinPitch, cosPitch] = [Math.sin(camera.pitch), Math.cos(camera.pitch)];
  const scale = (camera.zoom * Math.min(camera.view === "cloud" ? width / CLOUD_ASPECT : width, height)) / 2 / HALF_HEIGHTS[camera.view];
  const project = (x, y, z) => {
    const toward = z * cosYaw - x * sinYaw;
    const near = y * sinPitch + toward * cosPitch;
    const growth = camera.view === "cloud" ? EYE_DISTANCE / Math.max(EYE_DISTANCE - near, 1) : 1;
    return {
      x: width / 2 + scale * growth * (x * cosYaw + z * sinYaw),
      y: height / 2 - scale * growth * (y * cosPitch - toward * sinPitch),
      near,
    };
  };
  return { project, scale };
}

function strokePath(pen, places, colour, width) {
  pen.beginPath();
  for (const { x, y } of places) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round", globalAlpha: 1 });
  pen.stroke();
}

/** Faint rings under the cloud, or the rim of the sphere or cone, to give the eye a hold. */
function drawGuides(pen, { project, scale }) {
  const turns = Array.from({ length: 73 }, (_, i) => (i * Math.PI) / 36);
  const ring = (place) => strokePath(pen, turns.map((a) => place(Math.cos(a), Math.sin(a))), "#ffffff1f", 1);
  if (camera.view === "cloud") {
    for (const radius of [FLOOR.radius, FLOOR.radius / 2]) {
      ring((cos, sin) => project(radius * cos, FLOOR.height, radius * sin));
    }
  } else {
    const centre = project(0, 0, 0);
    const radius = scale * (camera.view === "cone" ? Math.sin(CONE_ANGLE) : 1);
    ring((cos, sin) => ({ x: centre.x + radius * cos, y: centre.y + radius * sin }));
  }
}

function drawDots(pen, cloud, dots, side) {
  const size = clamp((side * Math.sqrt(camera.zoom)) / 3.6 / Math.sqrt(cloud.examples), 1.3, 4.5);
  for (const { x, y, near, index } of dots) {
    const depth = clamp(near, -1.2, 1.2);
    const behind = camera.view === "sphere" && near < 0;
    pen.globalAlpha = behind ? 0.16 : clamp(0.78 + 0.3 * depth, 0, 1);
    pen.fillStyle = cloud.colourOf(index);
    pen.beginPath();
    pen.arc(x, y, size * (1 + 0.17 * depth), 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Draws the cloud at `time`, and returns the dots that can be seen, farthest first. */
function drawCloud(canvas, cloud, time) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);

  const frame = cloud.at(time);
  const lens = projection(width, height);
  const places = Array.from({ length: cloud.count }, (_, index) => {
    const flat = camera.view === "cloud";
    const place = flat ? frame.xyz.subarray(3 * index, 3 * index + 3) : directionOf(frame, index);
    return Object.assign(lens.project(place[0], place[1], place[2]), { index });
  });
  const inView = ({ near }) => camera.view !== "cone" || near >= Math.cos(CONE_ANGLE);
  const dots = places.slice(0, cloud.examples).filter(inView).sort((a, b) => a.near - b.near);
  const outline = places.slice(cloud.examples).filter(inView);

  drawGuides(pen, lens);
  drawDots(pen, cloud, dots, Math.min(width, height));
  strokePath(pen, outline, "#11151fb0", 5);
  strokePath(pen, outline, "#fff", 2);
  return dots;
}
