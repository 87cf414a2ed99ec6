// What the mouse, fingers and keys do to a chart.

function zoomBy(factor) {
  const centre = chosen === null ? middle(shown) : middle(stretchOf(chosen));
  const reach = length(shown) / factor / 2;
  show({ from: centre - reach, until: centre + reach });
}

// moveTo reads a step, and slides the charts along if it is out of sight.
function moveTo(step) {
  pin(clamp(step, 0, lastStep));
  const t = middle(stretchOf(chosen));
  const shift = t - clamp(t, timeAt(0.05), timeAt(0.95));
  if (shift && shown !== whole) show({ from: shown.from + shift, until: shown.until + shift });
}

const moveBy = steps => moveTo(chosen === null ? stepAt(shown.from) : chosen + steps);

const keys = {
  ArrowLeft: stride => moveBy(-stride),
  ArrowRight: stride => moveBy(stride),
  Home: () => moveTo(0),
  End: () => moveTo(lastStep),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2), // the same key without Shift
  "-": () => zoomBy(1 / 2),
  0: () => show(whole),
  Escape: () => show(whole),
};

function listenToKeys({ area, figure }) {
  // The browser takes a chart under the sticky ruler to be in view.
  area.addEventListener("focus", () => {
    const ruler = document.querySelector(".ruler");
    const covered = (getComputedStyle(ruler).position === "sticky" ? ruler.offsetHeight : 0) - figure.getBoundingClientRect().top;
    if (covered > 0 && area.matches(":focus-visible")) scrollBy(0, -Math.ceil(covered));
  });
  area.addEventListener("keydown", event => {
    if (event.key in keys && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      keys[event.key](event.shiftKey ? 10 : 1);
    }
  });
}

// One pointer reads, or drags out a stretch to zoom to. Two pinch and slide.
// A finger reads only when it lifts, since until then it may be scrolling the page.
function listenToPointers(chart) {
  const { area, selection } = chart;
  const held = new Map(); // by pointer: the time at which it went down, and the share at which it is now
  let pinched = false;

  function place({ clientX, clientY, pointerType }) {
    const { left, top, width } = area.getBoundingClientRect();
    const share = clamp((clientX - left) / width, 0, 1);
    return { share, step: chart.stepNear(share * width, clientY - top, pointerType === "mouse" ? 4 : 16) };
  }

  // dragged is the stretch that a pointer has swept, unless it only trembled.
  function dragged({ time, share }) {
    const far = !pinched && Math.abs(share - shareOf(time)) * area.clientWidth >= 12;
    return far ? { from: Math.min(time, timeAt(share)), until: Math.max(time, timeAt(share)) } : null;
  }

  // pinch keeps under each finger the time that it first touched.
  function pinch(a, b) {
    const span = (b.time - a.time) / (b.share - a.share);
    const from = a.time - a.share * span;
    if (span > 0 && span < Infinity) show({ from, until: from + span });
  }

  function release({ pointerId }) {
    held.delete(pointerId);
    selection.hidden = true;
  }

  area.addEventListener("pointerdown", event => {
    if (event.button !== 0) return;
    const { share } = place(event);
    held.set(event.pointerId, { time: timeAt(share), share });
    pinched = held.size > 1;
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", event => {
    const { share, step } = place(event);
    const pointer = held.get(event.pointerId);
    if (pointer) pointer.share = share;
    const stretch = pointer && dragged(pointer);
    selection.hidden = !stretch;
    if (stretch) cover(selection, stretch);
    if (held.size > 1) pinch(...held.values());
    else if (event.pointerType !== "touch") choose(step);
  });
  area.addEventListener("pointerup", event => {
    if (!held.has(event.pointerId)) return;
    const stretch = dragged(held.get(event.pointerId));
    release(event);
    if (stretch) show(stretch);
    else if (!pinched) pin(place(event).step);
  });
  area.addEventListener("pointercancel", release);
  // A finger leaves as soon as it lifts, which is when its owner can read.
  area.addEventListener("pointerleave", event => event.pointerType === "mouse" && choose(pinned));
  area.addEventListener("dblclick", () => {
    pinned = null;
    show(whole);
  });
}
