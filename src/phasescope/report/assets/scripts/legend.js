// Saying what the dots are: the key to their colours, and the tip for the one under the pointer.
"use strict";

const MOST_TIP_LINES = 6;

const swatchOf = (colour) => styled(element("i", "swatch"), { "--colour": colour });

/** Every class has an entry, which is a button that picks the class out. */
function colourKey({ run, colouring }) {
  const { title, palette, key, values, codes } = colouring;
  const heading = element("span", "key-title", "Colour: ", named(title));
  if (values) {
    const ramp = styled(element("i", "ramp"), { background: `linear-gradient(to right, ${palette.join()})` });
    return [heading, element("span", "scale", key[0], ramp, key[1])];
  }
  const entries = key.map((name, shade) => {
    const code = codes?.[shade];
    const entry = element(code === undefined ? "span" : "button", "", swatchOf(palette[shade]), named(name));
    if (code !== undefined) Object.assign(entry, { title: run.classNames[code] }).dataset.code = code;
    return entry;
  });
  return key.length ? [heading, ...entries] : [];
}

function startKey(key) {
  const cloud = clouds[runOf(key).index];
  cloud.follow(() => key.replaceChildren(...colourKey(cloud)));
}

/** Where one bar colours several clouds, an example has the first run's colour in all of them. */
function startColourBar(bar) {
  const coloured = bar.dataset.runs.split(",").map((index) => clouds[index]);
  const [{ colourings, run }, choice] = [coloured[0], bar.querySelector("select")];
  for (const colouring of colourings) {
    if (coloured.length > 1 && colouring.values && !colouring.isFact) colouring.title += ` of ${run.name}`;
    choice.append(new Option(colouring.title));
  }
  const apply = () => coloured.forEach((cloud) => cloud.set({ colouring: colourings[choice.selectedIndex] }));
  choice.addEventListener("change", apply);
  apply();
}

/** An example's thumbnail, in a list that is empty where the page has none. */
function thumbnailOf({ thumbnails, indexOf }, example) {
  const index = indexOf.get(example);
  return thumbnails && index !== undefined ? [thumbnailIn(thumbnails, index)] : [];
}

/** What is known of an example: its number, id and class, and if it is drawn, its true quantities. */
function factsOf(cloud, row) {
  const [catalogue, index] = [catalogues[cloud.run.index], cloud.indexOf.get(row)];
  const known = cloud.colourings.filter(({ isFact }) => isFact && index !== undefined).slice(0, MOST_TIP_LINES);
  return [
    ...(catalogue.texts[row] ? [[catalogue.numberOf(row)]] : []),
    ...(catalogue.keys[row] ? [["id ", named(catalogue.keys[row])]] : []),
    ...(catalogue.codes ? [["class ", named(catalogue.classOf(row))]] : []),
    ...known.map(({ title, values }) => [named(title), `: ${figure(values[index])}`]),
  ].map((parts) => element("span", "", ...parts));
}

function tipContent(cloud, index) {
  const row = cloud.rows[index];
  return [...thumbnailOf(cloud, row), element("b", "", named(catalogues[cloud.run.index].nameOf(row))), ...factsOf(cloud, row)];
}
