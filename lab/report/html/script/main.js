// The state of the timeline, and the three ways in which it changes: draw, show and choose.

const picker = byId("subscriber");
const holder = byId("charts");

let lanes = [];
let charts = [];
let chosen = null; // the step being read
let pinned = null; // the one last clicked, tapped or reached by key, to which the reading returns

// draw makes the charts of the picked subscriber afresh.
function draw() {
  const view = run.views[picker.selectedIndex];
  lanes = [...run.lanes, ...(view.lanes ?? [])];
  byId("folded").textContent = view.notes?.join(" ") ?? "";
  byId("whose").textContent = view.label.length > 20 ? view.label : ""; // the list has no room for it

  drawLegend(lanes);
  byId("key").replaceChildren();
  byId("key").style.minHeight = "";

  // While it is empty the page would be shorter, and lose its place.
  holder.style.minHeight = holder.offsetHeight + "px";
  charts.forEach(chart => chart.plot.destroy());
  holder.replaceChildren();
  charts = chartKinds
    .map(kind => ({ kind, lines: linesOf(kind, view) }))
    .filter(({ lines }) => lines.some(line => !line.flat))
    .map(({ kind, lines }) => new Chart(kind, lines, lanes, holder));
  charts.forEach(listenToKeys);
  charts.forEach(listenToPointers);
  queueMicrotask(() => (holder.style.minHeight = "")); // uPlot has taken its room by then
  show(shown);
}

// show zooms to a stretch of time.
function show(stretch) {
  shown = bounded(stretch);
  // Not disabled, which would take the keyboard's focus away from the button just pressed.
  byId("zoom-out").ariaDisabled = byId("zoom-reset").ariaDisabled = shown === whole;
  drawLanes(lanes);
  charts.forEach(chart => chart.rescale());
  if (pinned !== null && !during(shown)(stretchOf(pinned))) pinned = null;
  choose(chosen !== null && during(shown)(stretchOf(chosen)) ? chosen : null);
}

// choose reads a step in every chart, or none if it is null.
function choose(step) {
  chosen = step;
  const moment = step === null ? "" : momentOf(step, lanes);
  Object.assign(byId("moment"), { textContent: moment, title: moment });
  charts.forEach(chart => chart.read(step, moment));
}

// pin reads a step, and keeps it when the mouse leaves for the zoom buttons.
function pin(step) {
  choose((pinned = step));
}

// pick turns to a subscriber, and keeps the choice for Back and a reload.
function pick(view) {
  picker.selectedIndex = view;
  history.replaceState({ subscriber: run.views[view].label }, "");
  draw();
}

// A canvas does not follow the style sheet, so it is drawn again for paper.
function drawFor(printing) {
  document.documentElement.classList.toggle("printing", printing);
  draw();
}

// The browser would restore the list on Back, but only after the charts were drawn.
picker.selectedIndex = Math.max(0, run.views.findIndex(view => view.label === history.state?.subscriber));
picker.addEventListener("change", () => pick(picker.selectedIndex));
for (const name of document.querySelectorAll("[data-view]")) {
  name.addEventListener("click", () => {
    pick(name.dataset.view);
    picker.focus({ preventScroll: true });
    byId("timeline").scrollIntoView();
  });
}
byId("zoom-in").addEventListener("click", () => zoomBy(2));
byId("zoom-out").addEventListener("click", () => zoomBy(1 / 2));
byId("zoom-reset").addEventListener("click", () => show(whole));
addEventListener("beforeprint", () => drawFor(true));
addEventListener("afterprint", () => drawFor(false));
addEventListener("resize", () => charts[0]?.plot.width === holder.clientWidth || draw());
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
