// The phase map: how far apart the shapes at every two moments are.
"use strict";

const MAP_RAMP = [[16, 24, 58], [35, 65, 150], [95, 135, 208], [180, 199, 230], [246, 244, 238]];
const MAP_PIXELS = 500;

const mapPalette = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 256) * (MAP_RAMP.length - 1);
  const [from, to] = MAP_RAMP.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (place % 1) * (to[channel] - value)), 255];
});

/** Each pixel takes the snapshots nearest to its two times, so any spacing draws true. */
function mapPicture(steps, shades) {
  const snapshots = Array.from({ length: MAP_PIXELS }, (_, pixel) => {
    const step = axis.valueAt((pixel + 0.5) / MAP_PIXELS);
    return step < steps[0] || step > steps.at(-1) ? null : nearestIndex(steps, step);
  });
  const image = new ImageData(MAP_PIXELS, MAP_PIXELS);
  snapshots.forEach((row, y) => {
    snapshots.forEach((column, x) => {
      if (row === null || column === null) return;
      image.data.set(mapPalette[shades[row * steps.length + column]], 4 * (y * MAP_PIXELS + x));
    });
  });
  const canvas = Object.assign(element("canvas", ""), { width: MAP_PIXELS, height: MAP_PIXELS });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function startMap(plot) {
  const { map, transitions } = DATA.runs[plot.dataset.run];
  const shades = bytesOf(map.shades);
  const draw = () => {
    const frames = transitions.map(({ start, end }) => {
      const [corner, side] = [axis.share(start), axis.share(end) - axis.share(start)].map(percent);
      return svg("rect", { x: corner, y: corner, width: side, height: side });
    });
    const labels = tickLabels(plot, axis.ticks(6), (step) => axis.share(step));
    return [mapPicture(map.steps, shades), svg("svg", {}, ...frames), ...labels];
  };
  const describe = (step, down) => {
    const other = map.steps[nearestIndex(map.steps, axis.valueAt(down))];
    return `${DATA.unit} ${stepText(step)} against ${stepText(other)}`;
  };
  timePlot(plot, draw, describe);
}
