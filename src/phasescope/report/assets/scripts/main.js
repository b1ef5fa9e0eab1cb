// Starts the page, and marks it as ready once everything is drawn.
"use strict";

startLinks();
startEvents();
startCharts();
all(".colour-bar").forEach(startColourBar);
all(".key").forEach(startKey);
all(".classes").forEach(startClasses);
all(".examples").forEach(startExamples);
all(".map").forEach(startMap);
all(".stills").forEach(startStills);
all(".stage").forEach(startStage);
document.body.dataset.ready = "true";
