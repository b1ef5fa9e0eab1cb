// One run's points over time, with the view and the colouring that are chosen for them.
"use strict";

class Cloud extends Shared {
  constructor(run) {
    const packed = run.cloud;
    super({ ...packed, run, colouring: packed.colourings[0], view: packed.spherical ? "sphere" : "cloud" });
    const points = Float32Array.from(unpack(packed.points, Int16Array), (value) => packed.grain * value);
    const frames = split(points, this.steps.length).map((xyz, i) => ({ xyz, origin: packed.origins[i] }));
    this.film = { steps: this.steps, frames };
    this.indexOf = new Map(this.rows.map((row, index) => [row, index]));
    if (this.neighbours) this.graphs = split(unpack(this.neighbours.graphs, Uint16Array), this.neighbours.steps.length);
  }

  /** The steps and frames of a view. The map of neighbours has fewer than the others. */
  filmOf(view) {
    return view === "neighbours" ? this.mapFilm : this.film;
  }

  async show(view) {
    if (view === "neighbours") await (this.mapping ??= this.#mapNeighbours());
    this.set({ view });
  }

  async #mapNeighbours() {
    const { steps, anchor } = this.neighbours;
    const { xyz } = frameAt(this.film, steps[anchor]);
    // A little of the third coordinate parts points that would otherwise start in one place.
    const start = Float32Array.from({ length: 2 * this.examples }, (_, i) => xyz[3 * (i >> 1) + (i % 2)] + 0.2 * xyz[3 * (i >> 1) + 2]);
    const frames = (await layOut(this.graphs, anchor, start)).map((xy) => ({
      xyz: Float32Array.from({ length: 3 * this.examples }, (_, i) => (i % 3 === 2 ? 0 : xy[2 * Math.floor(i / 3) + (i % 3)])),
    }));
    this.mapFilm = { steps, frames };
  }

  colourOf(index) {
    return this.colouring.palette[this.colouring.shades[index]];
  }
}

function split(values, parts) {
  const size = values.length / parts;
  return Array.from({ length: parts }, (_, part) => values.subarray(part * size, (part + 1) * size));
}

/** The recorded frame nearest to `time`, with its own step in `steps`. */
function frameAt({ steps, frames }, time) {
  const index = nearestIndex(steps, time);
  return { ...frames[index], steps: [steps[index]] };
}

/** A frame part of the way from one recorded frame to the next. `steps` holds both of theirs. */
function glidingFrame(film, time) {
  const place = placeAmong(film.steps, time);
  const [before, after] = [Math.floor(place), Math.ceil(place)];
  if (before === after) return frameAt(film, time);
  const blend = (key) => film.frames[before][key]?.map((from, i) => from + (place - before) * (film.frames[after][key][i] - from));
  return { xyz: blend("xyz"), origin: blend("origin"), steps: [film.steps[before], film.steps[after]] };
}

const clouds = DATA.runs.map((run) => run.cloud && new Cloud(run));
