// Long lists, a page at a time, and the searchable tables of examples that lists.py packs.
"use strict";

const PAGE_LENGTH = 8;

const smallNote = (...parts) => element("small", "", ...parts);

/** Fills `list` with one page of items at a time. Returns the function that sets the items. */
function paged(list, pager, entryOf) {
  const [back, next] = all("button", pager);
  let [items, first] = [[], 0];
  const show = (from) => {
    if (from < 0 || (from && from >= items.length)) return;
    const page = items.slice((first = from), from + PAGE_LENGTH);
    list.replaceChildren(...page.map(entryOf));
    pager.hidden = items.length <= PAGE_LENGTH;
    pager.querySelector("span").textContent = `${counted(from + 1)} to ${counted(from + page.length)} of ${counted(items.length)}`;
    // A button that was disabled outright would lose the focus.
    back.setAttribute("aria-disabled", !from);
    next.setAttribute("aria-disabled", from + PAGE_LENGTH >= items.length);
  };
  back.addEventListener("click", () => show(first - PAGE_LENGTH));
  next.addEventListener("click", () => show(first + PAGE_LENGTH));
  return (given) => ((items = given), show(0));
}

/** One picture of a sheet that holds many in a square grid. */
function thumbnailIn(sheet, index) {
  const { jpeg, columns } = sheet;
  const [row, column] = [Math.floor(index / columns), index % columns];
  const offset = (cell) => `${(100 * cell) / Math.max(columns - 1, 1)}%`;
  sheet.blob ??= URL.createObjectURL(new Blob([unpack(jpeg, Uint8Array)], { type: "image/jpeg" }));
  const background = `url(${sheet.blob}) ${offset(column)} ${offset(row)} / ${100 * columns}%`;
  return styled(element("span", "thumbnail"), { background });
}

/** What a list lacks, since the page had no room for it. */
function listNote({ items, total, sheet, cut }) {
  const held = [
    items.length < total && `only the first ${counted(items.length)} of ${counted(total)}`,
    sheet && sheet.count < items.length && `the images of only the first ${counted(sheet.count)}`,
    cut && "only the start of long texts",
  ].filter(Boolean);
  return held.length ? ` To stay small, this list holds ${held.join(", and ")}.` : "";
}

function startListing(block) {
  const table = DATA.lists.tables[block.dataset.list];
  const { labels, items, sheet } = table;
  const textsOf = (index) => items[index].map((place) => DATA.lists.texts[place]);
  const entryOf = (index) => {
    const [name, ...rest] = textsOf(index);
    const notes = labels.flatMap((label, i) => (rest[i] === undefined ? [] : [smallNote(named(label), ": ", named(rest[i]))]));
    const picture = index < sheet?.count ? [thumbnailIn(sheet, index)] : [];
    const example = element("div", "example", ...picture, element("span", "", named(name), ...notes));
    return element("tr", "", element("td", "", example), ...rest.slice(labels.length).map((value) => element("td", "number", value)));
  };
  const [input, body, pager, count] = ["input", "tbody", ".pager", ".count"].map((part) => block.querySelector(part));
  const show = paged(body, pager, entryOf);
  let lines = null;
  const search = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) lines ??= items.map((_, index) => textsOf(index).join("\n").toLowerCase());
    const found = [...items.keys()].filter((index) => words.every((word) => lines[index].includes(word)));
    show(found);
    count.textContent = (words.length ? `Found ${counted(found.length)} of ${counted(items.length)}.` : "") + listNote(table);
  };
  input.hidden = items.length <= PAGE_LENGTH;
  input.addEventListener("input", search);
  search();
}

all(".listing").forEach(startListing);
