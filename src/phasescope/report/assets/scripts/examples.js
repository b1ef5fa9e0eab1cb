// Finding an example, showing its rank and neighbours at two steps, and the lists of losers.
"use strict";

// For each run, which two of the steps that have neighbours are set side by side.
const comparedMoments = DATA.runs.map((run) => run.catalogue?.compared);

/** Each run that holds the example lights its own neighbours. */
function showExample(run, row, steps) {
  const catalogue = catalogues[run.index];
  if (steps?.length) comparedMoments[run.index] = steps.map((step) => nearestIndex(catalogue.steps, step));
  const near = (index) => comparedMoments[index].flatMap((moment) => catalogues[index].nearestTo(row, moment) ?? []);
  const rowsIn = Object.fromEntries(run.sameRows.map((index) => [index, [row, ...near(index).map((one) => one.row)]]));
  const span = comparedMoments[run.index].map((moment) => catalogue.steps[moment]).sort((a, b) => a - b);
  putInSpotlight(run, { title: [named(catalogue.nameOf(row))], row, rowsIn, span });
}

function exampleButton(catalogue, row, ...notes) {
  const className = catalogue.codes ? [smallNote("class ", named(catalogue.classOf(row)))] : [];
  const words = element("span", "", named(catalogue.nameOf(row)), ...className, ...notes);
  const button = element("button", "example", ...thumbnailOf(clouds[catalogue.run.index], row), words);
  button.dataset.row = row;
  return button;
}

function neighbourColumn(catalogue, row, side) {
  const { run, steps } = catalogue;
  const moment = comparedMoments[run.index][side];
  const choice = element("select", "", ...steps.map((step) => new Option(momentText(step, run.unit))));
  choice.selectedIndex = moment;
  choice.addEventListener("change", () => {
    const picked = choice.closest(".picked-example");
    comparedMoments[run.index] = comparedMoments[run.index].with(side, choice.selectedIndex);
    showExample(run, row);
    goTo(steps[choice.selectedIndex]);
    all("select", picked)[side].focus();
  });
  const rank = catalogue.scoreOf(row)?.ranks?.[moment];
  const ranked = rank ? [element("p", "rank", "Rank of the first right answer: ", element("b", "", counted(rank)))] : [];
  const entries = catalogue.nearestTo(row, moment).map((near) => element("li", near.right ? "match" : "", exampleButton(catalogue, near.row)));
  return element("div", "", element("label", "", "Nearest at ", choice), ...ranked, element("ol", "", ...entries));
}

function exampleDetails(catalogue, row) {
  const cloud = clouds[catalogue.run.index];
  const facts = element("span", "facts", ...factsOf(cloud, row), cloud.indexOf.has(row) ? "" : "not among the drawn dots");
  const parts = [element("header", "", ...thumbnailOf(cloud, row), element("div", "", element("h3", "", named(catalogue.nameOf(row))), facts))];
  const answer = catalogue.scoreOf(row)?.answer;
  if (answer !== undefined) parts.push(element("div", "answer", smallNote(catalogue.scores.ranks ? "Right answer" : "Paired with"), exampleButton(catalogue, answer)));
  if (!catalogue.nearestTo(row, 0)) {
    const [some, every] = [catalogue.listed.length, catalogue.count].map(counted);
    return [...parts, element("p", "muted", `To stay small, the page holds the neighbours of ${some} of the ${every} examples, and not of this one.`)];
  }
  return [...parts, element("div", "neighbours", ...[0, 1].map((side) => neighbourColumn(catalogue, row, side)))];
}

function startPickedExample(picked) {
  const catalogue = catalogues[picked.dataset.run];
  const [details, block, unscored] = [".details", ".chart", ".unscored"].map((part) => picked.querySelector(part));
  let chart = null;
  spotlight.follow(() => {
    picked.hidden = !inSpotlight(catalogue.run) || spotlight.row === null;
    details.replaceChildren(...(picked.hidden ? [] : exampleDetails(catalogue, spotlight.row)));
    const score = picked.hidden ? null : catalogue.scoreOf(spotlight.row);
    chart = score && singleLineChart(catalogue.run, "", score.steps, score.values);
    [block.hidden, unscored.hidden] = [!chart, Boolean(chart)];
  });
  startChart(block, () => chart);
}

function startRowTable(table) {
  const catalogue = catalogues[table.dataset.run];
  const { rows, steps } = DATA.tables[table.dataset.table];
  const entryOf = ([row, rival, ...values]) => {
    const answer = catalogue.scoreOf(row)?.answer;
    const notes = answer === undefined ? [] : [smallNote(catalogue.scores.ranks ? "Right answer: " : "Paired with: ", named(catalogue.nameOf(answer)))];
    const rivalsClass = catalogue.codes ? [" (class ", named(catalogue.classOf(rival)), ")"] : [];
    if (rival >= 0) notes.push(smallNote(`${table.dataset.rival}: `, named(catalogue.nameOf(rival)), ...rivalsClass));
    const button = exampleButton(catalogue, row, ...notes);
    if (steps.length) Object.assign(button.dataset, { steps, step: steps.at(-1) });
    return element("tr", "", element("td", "", button), ...values.map((value) => element("td", "number", value)));
  };
  paged(table.tBodies[0], table.nextElementSibling, entryOf)(rows);
}

/** What the search cannot see, since the page had no room for it. */
function cutNote({ cut, keysLeftOut }) {
  const texts = cut ? ` To stay small, the page holds only the start of ${counted(cut)} long texts, or none of them. Search those by id or number.` : "";
  return texts + (keysLeftOut ? " The page has no room for the examples' ids." : "");
}

const revealExample = (run) => requestAnimationFrame(() => {
  document.querySelector(`.picked-example[data-run="${run.index}"]`).scrollIntoView({ block: "nearest" });
});

function startExamples(card) {
  const catalogue = catalogues[card.dataset.run];
  const [input, matches, count] = ["input", ".matches", ".count"].map((part) => card.querySelector(part));
  const showMatches = paged(matches, matches.nextElementSibling, (row) => element("li", "", exampleButton(catalogue, row)));
  const search = () => {
    const asked = input.value.trim() !== "";
    const found = asked ? catalogue.search(input.value) : [];
    showMatches(found);
    const total = counted(catalogue.count - catalogue.outline.length);
    count.textContent = (asked ? `Found ${counted(found.length)} among all ${total} examples.` : "") + cutNote(catalogue);
  };
  search();
  input.addEventListener("input", search);
  input.addEventListener("keydown", ({ key }) => key === "Enter" && matches.querySelector("button")?.click());
  all(".picked-example", card).forEach(startPickedExample);
  all("[data-table]", card).forEach(startRowTable);
}
