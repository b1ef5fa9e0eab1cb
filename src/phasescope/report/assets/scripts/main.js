// Starts the page, and marks it as ready once everything is drawn.
"use strict";

startTimeline();
if (frameSteps.length) {
  all(".map").forEach(startMap);
  startStage();
  startPlayer();
}
document.body.dataset.ready = "true";
