// A linear or logarithmic axis: where a value lies along it, and which values get a tick.
"use strict";

class Scale extends Shared {
  /** `floor` stands in for values that a log scale has no place for. */
  constructor(low, high, log, floor = low) {
    super({ log, floor });
    const [first, last] = [low, high].map((value) => this.position(value));
    const flat = last - first <= 1e-12 * Math.abs(last);
    const room = flat ? Math.abs(last) / 10 || 1 : 0;
    this.range = this.whole = [first - room, last + room];
  }

  position(value) {
    return this.log ? Math.log10(Math.max(value, this.floor)) : value;
  }

  /** How far along the visible range a value lies, from 0 to 1. */
  share(value) {
    return (this.position(value) - this.range[0]) / (this.range[1] - this.range[0]);
  }

  positionAt(share) {
    return this.range[0] + share * (this.range[1] - this.range[0]);
  }

  valueAt(share) {
    return this.log ? 10 ** this.positionAt(share) : this.positionAt(share);
  }

  /** Magnifies the range about a value, which it puts in the middle as far as the ends allow. */
  zoom(factor, value) {
    const [first, last] = this.whole;
    const width = Math.max((this.range[1] - this.range[0]) / factor, 1e-6 * (last - first));
    const start = clamp(this.position(value) - width / 2, first, last - width);
    this.set({ range: width < 0.999 * (last - first) ? [start, start + width] : this.whole });
  }

  /** Round values within the range: at most one more than `most`. */
  ticks(most) {
    const [from, to] = this.range;
    if (!this.log || to - from < 1) return roundValues(this.valueAt(0), this.valueAt(1), most);
    const decades = roundValues(Math.floor(from), to, Math.min(most, Math.ceil(to - Math.floor(from))) + 1);
    const multiples = 2 * (to - from) <= most + 1 ? [1, 3] : [1];
    const values = decades.filter(Number.isInteger).flatMap((power) => multiples.map((m) => m * 10 ** power));
    return values.filter((value) => from <= Math.log10(value) && Math.log10(value) <= to);
  }
}

function roundValues(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = [1, 2, 2.5, 5, 10].map((multiple) => multiple * power).find((size) => size >= least);
  const [first, last] = [Math.ceil(low / gap), Math.floor(high / gap)];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * gap + 0);
}
