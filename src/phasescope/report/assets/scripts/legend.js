// Saying what the dots are: the key to their colours, and the tip for the one under the pointer.
"use strict";

const MOST_NAMED_CLASSES = 12;
const MOST_TIP_LINES = 6;

function colourKey({ title, palette, key, values }) {
  const heading = element("span", "key-title", `Colour: ${title}`);
  if (!values && key.length <= MOST_NAMED_CLASSES) {
    const entries = key.map((name, shade) => {
      const swatch = element("i", "swatch");
      swatch.style.setProperty("--colour", palette[shade]);
      return element("span", "", swatch, name);
    });
    return [heading, ...entries];
  }
  const ramp = element("i", "ramp");
  ramp.style.background = `linear-gradient(to right, ${palette.join()})`;
  const ends = values ? [key[0], ramp, key[1]] : [ramp, `${key.length} classes`];
  return [heading, element("span", "scale", ...ends)];
}

function thumbnailOf({ url, columns }, index) {
  const picture = element("span", "thumbnail");
  const [row, column] = [Math.floor(index / columns), index % columns];
  const offset = (cell) => `${(100 * cell) / Math.max(columns - 1, 1)}%`;
  picture.style.background = `url(${url}) ${offset(column)} ${offset(row)} / ${100 * columns}%`;
  return picture;
}

function tipContent(cloud, index) {
  const facts = cloud.colourings
    .filter(({ key }) => key.length)
    .slice(0, MOST_TIP_LINES)
    .map(({ title, key, shades, values }) => {
      const value = values ? figure(values[index]) : key[shades[index]];
      return element("span", "", `${title}: ${value}`);
    });
  const name = element("b", "", cloud.ids?.[index] ?? `row ${cloud.rows[index]}`);
  return [...(cloud.thumbnails ? [thumbnailOf(cloud.thumbnails, index)] : []), name, ...facts];
}
