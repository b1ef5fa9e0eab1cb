// The phase map: how far apart the shapes at every two snapshots are.
"use strict";

const MAP_RAMP = [[16, 24, 58], [35, 65, 150], [95, 135, 208], [180, 199, 230], [246, 244, 238]];
const MAP_PIXELS = 400;

const mapPalette = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 256) * (MAP_RAMP.length - 1);
  const [from, to] = MAP_RAMP.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (place % 1) * (to[channel] - value)), 255];
});

function startMap(plot) {
  const { map, events, unit } = runOf(plot);
  const { steps } = map;
  const shades = unpack(map.shades, Uint8Array);
  const draw = () => {
    const rows = snapshotsAcross(steps, MAP_PIXELS);
    const colourAt = (column, y) => (rows[y] === null ? [0, 0, 0, 0] : mapPalette[shades[rows[y] * steps.length + column]]);
    const frames = events.filter(({ kind, own }) => own && kind === "transition").map(({ start, end }) => {
      const [corner, side] = [axis.share(start), axis.share(end) - axis.share(start)].map(percent);
      return svg("rect", { x: corner, y: corner, width: side, height: side });
    });
    const labels = tickLabels(plot, axis.ticks(6), (step) => axis.share(step));
    return [timeCanvas(steps, MAP_PIXELS, MAP_PIXELS, colourAt), svg("svg", {}, ...frames), ...labels];
  };
  const describe = (step, down) => [`${momentText(step, unit)} against ${stepText(nearest(steps, axis.valueAt(down)))}`];
  timePlot(plot, { steps: () => steps, draw, describe });
  const ramp = plot.parentElement.querySelector(".ramp");
  ramp.style.background = `linear-gradient(to right, ${MAP_RAMP.map((colour) => `rgb(${colour})`)})`;
}
