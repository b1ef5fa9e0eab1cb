// Buttons that lead from a finding to its evidence, and the switch between layers.
"use strict";

const panels = new Shared({ shown: 0 });

/** Switches to the layer that holds `node`, and opens whatever it is folded into. */
function reveal(node) {
  const shown = Number(node.closest("[data-panel]").dataset.panel);
  if (shown !== panels.shown) panels.set({ shown });
  for (let fold = node.parentElement.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function showClass(run, code) {
  const rows = clouds[run.index].rows.filter((row) => catalogues[run.index].codes[row] === code);
  putInSpotlight(run, { title: ["Class ", named(run.classNames[code])], code, rows });
}

function followLink(link) {
  const { step, code, row } = link.dataset;
  if (row && link.closest(".examples")) revealExample(runOf(link));
  if (code) showClass(runOf(link), Number(code));
  if (row) showExample(runOf(link), Number(row), link.dataset.steps?.split(",").map(Number));
  if (step) goTo(Number(step));
}

function startLinks() {
  for (const panel of all("[data-panel]")) panels.follow(() => (panel.hidden = Number(panel.dataset.panel) !== panels.shown));
  all(".layers button").forEach((button, index) => {
    panels.follow(() => button.setAttribute("aria-pressed", index === panels.shown));
    button.addEventListener("click", () => {
      panels.set({ shown: index });
      spotlight.set(NO_SPOTLIGHT);
    });
  });
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("button:is([data-step], [data-code], [data-row])");
    if (link) followLink(link);
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && spotlight.set(NO_SPOTLIGHT));
}
