// The time axis that the charts and lanes share. The data are those of timeline.go:
// each line has one value for each step.

const run = JSON.parse(byId("data").textContent);
const lastStep = run.ends.length - 1;
const whole = { from: run.starts[0], until: Math.max(run.ends[lastStep], run.starts[0] + 0.001) };

let shown = whole; // the stretch of time on show

const clamp = (v, low, high) => Math.min(Math.max(v, low), high);
const length = stretch => stretch.until - stretch.from;
const stretchOf = step => ({ from: run.starts[step], until: run.ends[step] });
const middle = stretch => stretch.from + length(stretch) / 2;

// A mark may be an instant, which belongs to the stretch that it opens.
const during = stretch => mark => mark.from < stretch.until && (mark.until > stretch.from || mark.from >= stretch.from);

// A share is a place across the charts, from 0 at the left to 1 at the right.
const shareOf = t => clamp((t - shown.from) / length(shown), 0, 1);
const timeAt = share => shown.from + share * length(shown);

const stepAt = t => Math.max(0, run.starts.findLastIndex(start => start <= t));
const stepsIn = stretch => [...run.ends.keys()].filter(step => during(stretch)(stretchOf(step)));

// bounded moves a stretch inside the run, and keeps it long enough to show a step.
function bounded(stretch) {
  const span = clamp(length(stretch), length(whole) / run.ends.length, length(whole));
  const from = clamp(middle(stretch) - span / 2, whole.from, whole.until - span);
  return span < length(whole) * 0.999 ? { from, until: from + span } : whole;
}

// cover lays an element over a stretch of time.
function cover(box, { from, until }) {
  Object.assign(box.style, { left: 100 * shareOf(from) + "%", width: 100 * (shareOf(until) - shareOf(from)) + "%" });
  return box;
}
