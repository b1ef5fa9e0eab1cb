// Values and times as text, with the digits that tell them apart.
"use strict";

const withMinus = (text) => text.replace("E", "e").replace("e+", "e").replaceAll("-", "−");

/** A value with `digits` significant digits. Whole numbers below ten million keep all of theirs. */
function figure(value, digits = 3) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-3 || size >= 1e7) return withMinus(value.toExponential(digits - 1));
  const decimals = Math.max(digits - 1 - Math.floor(Math.log10(size)), 0);
  return withMinus(value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }));
}

// A step may name weights, so it is never rounded.
const stepText = (step) => withMinus(step.toLocaleString("en", { maximumSignificantDigits: Number.isInteger(step) ? 21 : 12 }));
const momentText = (step, unit = DATA.unit) => `${unit} ${stepText(step)}`;

/** If one of an axis's `ticks` is large enough to be shortened to "10K", all of them are. */
function tickText(value, ticks) {
  const [size, largest] = [Math.abs(value), Math.max(...ticks.map(Math.abs))];
  const notation = size >= 1e15 || (size > 0 && size < 1e-3) ? "scientific" : largest >= 1e4 ? "compact" : "standard";
  return withMinus(value.toLocaleString("en", { notation, maximumSignificantDigits: 12 }));
}
