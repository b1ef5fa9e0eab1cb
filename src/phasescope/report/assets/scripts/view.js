// Draws a cloud on a 2-D canvas, which needs no GPU.
"use strict";

const FLOOR = { height: -1.1, radius: 1.3 };
const NIGHT = "#11151f";

function strokePath(pen, places, colour, width) {
  pen.beginPath();
  for (const { x, y } of places) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round", globalAlpha: 1 });
  pen.stroke();
}

function circle(pen, { x, y }, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

/** Faint rings under the cloud, or the rim of the sphere or cone, to give the eye a hold. */
function drawGuides(pen, { project, scale, view }) {
  const turns = Array.from({ length: 73 }, (_, i) => (i * Math.PI) / 36);
  const ring = (place) => strokePath(pen, turns.map((a) => place(Math.cos(a), Math.sin(a))), "#ffffff1a", 1);
  if (view === "cloud") {
    for (const radius of [FLOOR.radius, FLOOR.radius / 2]) {
      ring((cos, sin) => project(radius * cos, FLOOR.height, radius * sin));
    }
  } else if (view !== "neighbours") {
    const centre = project(0, 0, 0);
    const radius = scale * (view === "cone" ? Math.sin(CONE_ANGLE) : 1);
    ring((cos, sin) => ({ x: centre.x + radius * cos, y: centre.y + radius * sin }));
  }
}

/** Where some rows are `lit`, they are drawn on top and the others fade. */
function drawDots(pen, cloud, dots, { view, size, lit }) {
  const isLit = ({ index }) => lit.has(cloud.rows[index]);
  for (const dot of lit ? [...dots.filter((other) => !isLit(other)), ...dots.filter(isLit)] : dots) {
    const depth = clamp(dot.near, -1.2, 1.2);
    const faded = lit ? !isLit(dot) : view === "sphere" && dot.near < 0;
    dot.faded = faded;
    const colour = cloud.colourOf(dot.index);
    Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1 });
    pen.globalAlpha = faded ? 0.14 : lit ? 1 : clamp(0.8 + 0.3 * depth, 0, 1);
    circle(pen, dot, size * (1 + 0.17 * depth) + (lit && !faded ? 0.8 : 0));
    if (dot.pinned) pen.stroke();
    else pen.fill();
  }
}

/** One example's way through all the frames, from a small ring to a large one where it is. */
function drawPath(pen, lens, frames, present, index) {
  const places = frames.map((frame) => lens.locate(frame, index));
  strokePath(pen, places, "#ffffffa0", 1.2);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 });
  for (const [place, radius] of [[places[0], 2], [lens.locate(present, index), 8]]) {
    circle(pen, place, radius);
    pen.stroke();
  }
}

/** Draws one frame, and returns the dots that can be seen, farthest first. */
function drawCloud(canvas, cloud, frame, view, box) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const sharpness = Math.max(devicePixelRatio, 1.5); // Paper needs more pixels than a plain screen.
  Object.assign(canvas, { width: width * sharpness, height: height * sharpness });
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);

  const lens = lensFor(view, box, width, height);
  const places = Array.from({ length: frame.xyz.length / 3 }, (_, index) => lens.locate(frame, index));
  const inCone = ({ near }) => view !== "cone" || near >= Math.cos(CONE_ANGLE);
  const dots = places.slice(0, cloud.examples).filter(inCone).sort((a, b) => a.near - b.near);
  const outline = places.slice(cloud.examples).filter(inCone);
  const lit = litRows(cloud.run) && new Set(litRows(cloud.run));
  const size = clamp((Math.min(width, height) * Math.sqrt(camera.zoom)) / 4.2 / Math.sqrt(cloud.examples), 1.3, 4);

  drawGuides(pen, lens);
  drawDots(pen, cloud, dots, { view, size, lit });
  const picked = lit ? cloud.indexOf.get(spotlight.row) : undefined;
  if (picked === undefined) {
    strokePath(pen, outline, `${NIGHT}b0`, 5);
    strokePath(pen, outline, "#fff", 2);
  } else drawPath(pen, lens, cloud.filmOf(view).frames, frame, picked);
  return dots;
}
