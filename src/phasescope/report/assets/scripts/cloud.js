// One run's points over time, and the colouring that is chosen for them.
"use strict";

class Cloud extends Shared {
  constructor(packed) {
    super({ ...packed, colouring: packed.colourings[0] });
    this.points = new Int16Array(bytesOf(packed.points).buffer);
  }

  /** The points as x, y, z in turn, and the space's origin. Between two frames they glide. */
  at(time) {
    const place = this.paired ? placeAmong(this.steps, time) : nearestIndex(this.steps, time);
    const [before, after] = [Math.floor(place), Math.ceil(place)];
    const blend = (from, to) => from + (place - before) * (to - from);
    const size = 3 * this.count;
    const xyz = new Float32Array(size);
    for (let i = 0; i < size; i++) {
      xyz[i] = this.grain * blend(this.points[before * size + i], this.points[after * size + i]);
    }
    const origin = this.origins[before].map((value, i) => blend(value, this.origins[after][i]));
    return { xyz, origin };
  }

  colourOf(index) {
    return this.colouring.palette[this.colouring.shades[index]];
  }
}
