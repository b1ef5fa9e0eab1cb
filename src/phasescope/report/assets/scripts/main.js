// Starts the page, and marks it as ready once everything is drawn.
"use strict";

if (frameSteps.length) {
  startStage();
  startPlayer();
}
Promise.all([startTimeline(), ...all(".map").map(drawMap)]).then(() => {
  document.body.dataset.ready = "true";
});
