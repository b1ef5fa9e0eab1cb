// Finding an example, and showing its neighbours at two steps.
"use strict";

const MOST_MATCHES = 8;
const LISTED_NEIGHBOURS = 5;

// For each run, which two of the steps that have neighbours are set side by side.
const comparedMoments = DATA.runs.map((run) => run.cloud?.neighbours?.compared);

const listedNeighbours = (cloud, index, moment) => cloud.neighboursOf(index, moment).slice(0, LISTED_NEIGHBOURS);

function showExample(run, row, steps) {
  const cloud = clouds[run.index];
  const index = cloud.indexOf.get(row);
  if (steps && cloud.neighbours) comparedMoments[run.index] = steps.map((step) => nearestIndex(cloud.neighbours.steps, step));
  const moments = comparedMoments[run.index] ?? [];
  const near = moments.flatMap((moment) => listedNeighbours(cloud, index, moment)).map((other) => cloud.rows[other]);
  const span = moments.length ? moments.map((moment) => cloud.neighbours.steps[moment]).sort((a, b) => a - b) : null;
  putInSpotlight(run, { title: [named(cloud.names[index])], row, rows: [row, ...near], span });
}

function exampleButton(cloud, index, ...notes) {
  const className = cloud.codes ? [element("small", "", "class ", named(cloud.run.classNames[cloud.codes[index]]))] : [];
  const words = element("span", "", named(cloud.names[index]), ...className, ...notes);
  const button = element("button", "example", ...thumbnailOf(cloud, index), words);
  button.dataset.row = cloud.rows[index];
  return element("li", "", button);
}

/** Whether two examples belong together: of one class, or a query and its answer. */
function belongTogether(cloud, index, other) {
  const [first, second] = [index, other].map((place) => cloud.rows[place]).sort((a, b) => a - b);
  if (cloud.queries !== null) return cloud.relevant[first]?.includes(second) ?? false;
  return cloud.codes ? cloud.codes[index] === cloud.codes[other] : false;
}

function neighbourColumn(cloud, index, side) {
  const { run, neighbours } = cloud;
  const moments = comparedMoments[run.index];
  const choice = element("select", "", ...neighbours.steps.map((step) => new Option(momentText(step, run.unit))));
  choice.selectedIndex = moments[side];
  choice.addEventListener("change", () => {
    comparedMoments[run.index] = moments.with(side, choice.selectedIndex);
    showExample(run, cloud.rows[index]);
    goTo(neighbours.steps[choice.selectedIndex]);
  });
  const entries = listedNeighbours(cloud, index, moments[side]).map((other) => {
    const entry = exampleButton(cloud, other);
    entry.classList.toggle("match", belongTogether(cloud, index, other));
    return entry;
  });
  return element("div", "", element("label", "", "Nearest at ", choice), element("ol", "", ...entries));
}

function exampleDetails(cloud, index) {
  const facts = element("span", "facts", element("span", "", `row ${cloud.rows[index]}`), ...factsOf(cloud, index));
  const title = element("header", "", ...thumbnailOf(cloud, index), element("div", "", element("h3", "", named(cloud.names[index])), facts));
  if (!cloud.neighbours) return [title];
  return [title, element("div", "neighbours", ...[0, 1].map((side) => neighbourColumn(cloud, index, side)))];
}

/** The examples whose name, class or row number holds all the words. An exact match comes first. */
function search(cloud, query) {
  const wanted = query.trim().toLowerCase();
  const names = cloud.rows.map((_, index) => cloud.names[index].toLowerCase());
  const textOf = (index) => `${names[index]} row ${cloud.rows[index]} ${cloud.run.classNames?.[cloud.codes?.[index]]?.toLowerCase() ?? ""}`;
  const exact = (index) => [names[index], `${cloud.rows[index]}`, `row ${cloud.rows[index]}`].includes(wanted);
  const words = wanted.split(/\s+/);
  const found = [...names.keys()].filter((index) => words.every((word) => textOf(index).includes(word)));
  return found.sort((a, b) => exact(b) - exact(a));
}

/** An example's own score over time, or null if it was not scored. */
function scoreChart({ run, scores }, index) {
  const place = scores?.examples.indexOf(index) ?? -1;
  if (place < 0) return null;
  scores.lines ??= split(unpack(scores.values, Float32Array), scores.examples.length);
  return singleLineChart(run, "", stepLists[scores.steps], scores.lines[place]);
}

function startPickedExample(picked) {
  const cloud = clouds[picked.dataset.run];
  const [details, block] = [".details", ".chart"].map((part) => picked.querySelector(part));
  let chart = null;
  spotlight.follow(() => {
    const index = inSpotlight(cloud.run) ? cloud.indexOf.get(spotlight.row) : undefined;
    picked.hidden = index === undefined;
    details.replaceChildren(...(picked.hidden ? [] : exampleDetails(cloud, index)));
    chart = scoreChart(cloud, index);
    block.hidden = !chart;
  });
  startChart(block, () => chart);
}

function startExamples(card) {
  const cloud = clouds[card.dataset.run];
  const [input, matches, count, picked] = ["input", ".matches", ".count", ".picked-example"].map((part) => card.querySelector(part));
  input.addEventListener("input", () => {
    const asked = input.value.trim() !== "";
    const found = asked ? search(cloud, input.value) : [];
    matches.replaceChildren(...found.slice(0, MOST_MATCHES).map((index) => exampleButton(cloud, index)));
    const [some, drawn] = [found.length, cloud.examples].map((number) => number.toLocaleString("en"));
    count.textContent = asked ? `Found ${some} among the ${drawn} examples that are drawn.` : "";
  });
  input.addEventListener("keydown", ({ key }) => key === "Enter" && matches.querySelector("button")?.click());
  all(".picked-example", card).forEach(startPickedExample);
  card.addEventListener("click", ({ target }) => {
    if (target.closest("[data-row]")) requestAnimationFrame(() => picked.scrollIntoView({ block: "nearest" }));
  });
}
