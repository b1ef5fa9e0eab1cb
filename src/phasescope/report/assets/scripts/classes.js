// The classes over time: one row for each, in the order in which they were learnt.
"use strict";

const CLASS_COLUMNS = 700;
const RISK_COLOUR = [226, 88, 34];

function classMarks({ codes, learnt, lost }) {
  const mark = (steps, className) => steps.flatMap((step, place) => {
    if (step === null || !inView(step)) return [];
    const [cx, cy] = [axis.share(step), (place + 0.5) / codes.length].map(percent);
    return [svg("circle", { cx, cy, r: clamp(150 / codes.length, 1, 3.5), class: className })];
  });
  return [...mark(learnt, "learnt"), ...mark(lost, "lost")];
}

function classChart(run, place) {
  const { steps, risks, radii, codes } = run.classes;
  const [y, radius] = [risks, radii].map((values) => values.subarray(place * steps.length, (place + 1) * steps.length));
  const chart = singleLineChart(run, run.classNames[codes[place]], steps, y);
  const [low, high] = [-1, 1].map((side) => y.map((risk, i) => clamp(risk + side * radius[i], 0, 1)));
  Object.assign(chart.lines[0], { low, high });
  return chart;
}

function startClassPicture(plot, run, pickedPlace) {
  const { steps, risks, codes, highest } = run.classes;
  const placeAt = (down) => Math.min(Math.floor(down * codes.length), codes.length - 1);
  const colourAt = (snapshot, place) => [...RISK_COLOUR, (255 * risks[place * steps.length + snapshot]) / highest];
  const frame = (place) => {
    const [y, height] = [place, 1].map((rows) => percent(rows / codes.length));
    return svg("rect", { y, height, width: "100%", class: "picked" });
  };
  timePlot(plot, {
    steps: () => steps,
    draw: () => [
      timeCanvas(steps, CLASS_COLUMNS, codes.length, colourAt),
      svg("svg", { class: "marks" }, ...classMarks(run.classes), ...(pickedPlace() < 0 ? [] : [frame(pickedPlace())])),
      ...tickLabels(plot),
    ],
    describe: (step, down) => readingsAt(classChart(run, placeAt(down)), step),
    pick: (down) => showClass(run, codes[placeAt(down)]),
  });
}

function startClasses(card) {
  const run = runOf(card);
  const { classes } = run;
  Object.assign(classes, { steps: stepLists[classes.steps], risks: unpack(classes.risks, Float32Array), radii: unpack(classes.radii, Float32Array) });
  const codeNow = () => (spotlight.row === null ? spotlight.code : catalogues[run.index].codes[spotlight.row]);
  const pickedPlace = () => (inSpotlight(run) ? classes.codes.indexOf(codeNow()) : -1);
  startClassPicture(card.querySelector(".plot.rows"), run, pickedPlace);

  const [choice, block] = [card.querySelector("select"), card.querySelector(".chart")];
  let chart = null;
  spotlight.follow(() => {
    const place = pickedPlace();
    block.hidden = place < 0;
    choice.selectedIndex = place + 1;
    block.querySelector(".fate").textContent = classes.fates[place] ?? "";
    chart = place < 0 ? null : classChart(run, place);
  });
  startChart(block, () => chart);
  choice.addEventListener("change", () => (choice.value ? showClass(run, Number(choice.value)) : spotlight.set(NO_SPOTLIGHT)));
}
