// Draws the timeline of timeline.go. A name only ever reaches the page as a text
// node or an attribute's value, never as markup.
"use strict";

const byId = id => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const whole = { min: run.starts[0], max: Math.max(run.ends.at(-1), run.starts[0] + 0.001) };

// Figures

const number = (v, digits = 3) =>
  v.toLocaleString("en-US", { maximumSignificantDigits: Math.max(digits, Math.round(v).toString().length) });
const scaled = (step, units) => v => {
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(v, 1)) / Math.log2(step) + 1e-9));
  return number(v / step ** power) + units[power];
};
const short = scaled(1000, ["", "k", "M", "G"]);
const duration = scaled(1000, [" ms", " s"]);
const bytes = scaled(1024, [" B", " KiB", " MiB", " GiB"]);
const instant = t => t.toLocaleString("en-US", { maximumFractionDigits: 3 }) + " s";
const period = (from, until) => (until > from ? `${instant(from)} to ${instant(until)}` : instant(from));

// Charts. A line describes its whole step, unless it is a level, which is read at the step's end.

const limit = (key, label) => ({ key, label, colour: "red", flat: true, dash: [9, 3, 2, 3] });
const charts = [
  { title: "Events a second", tick: short, value: number, lines: [
    { key: "arrivals", label: "arrivals", colour: "amber", dash: [5, 3] },
    { key: "completions", label: "completions", colour: "blue" },
  ] },
  { title: "Queue", tick: short, value: number, lines: [
    { key: "queue", label: "observed", colour: "blue", level: true },
    { key: "predicted", label: "predicted", colour: "amber", level: true, width: 3, dash: [2, 5] },
    limit("queueLimit", "limit"),
  ] },
  { title: "Age, log scale", tick: duration, value: duration, log: true, lines: [
    { key: "p50", label: "p50", colour: "faint", width: 1.25, dash: [2, 2] },
    { key: "max", label: "max", colour: "sky", width: 1 },
    { key: "p99", label: "p99", colour: "blue" },
    limit("ageLimit", "p99 SLO"),
  ] },
  { title: "Staleness", tick: duration, value: duration, lines: [
    { key: "staleness", label: "oldest unserved update", colour: "blue" },
    limit("stalenessLimit", "SLO"),
  ] },
  { title: "Memory", tick: bytes, value: bytes, binary: true, lines: [
    { key: "mailbox", label: "mailbox", colour: "blue", level: true },
    { key: "heap", label: "process heap", colour: "amber", level: true, dash: [5, 3] },
  ] },
];

let view; // the chosen subscriber's lines and marks
let shown = whole; // the stretch of time on show
let plots = [];

const theme = name => getComputedStyle(document.body).getPropertyValue("--" + name).trim();
const visible = mark => mark.until >= shown.min && mark.from <= shown.max;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch({ colour, width = 2, dash = [] }) {
  const [svg, path] = ["svg", "path"].map(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  path.setAttribute("d", "M0 4h24");
  Object.assign(path.style, { stroke: `var(--${colour})`, strokeWidth: width, strokeDasharray: dash.join(" ") });
  svg.append(path);
  return svg;
}

// steps draws each value across its own step. uPlot's stepped paths would leave
// out the first step, and the first after each gap.
function steps(plot, series, first, last) {
  const stroke = new Path2D();
  const values = plot.data[series];
  for (let i = first; i <= Math.min(last + 1, values.length - 1); i++) {
    if (values[i] === null) continue;
    const y = plot.valToPos(values[i], "y", true);
    const [from, until] = [run.starts[i], run.ends[i]].map(t => plot.valToPos(t, "x", true));
    if (i > first && values[i - 1] !== null) stroke.lineTo(from, y);
    else stroke.moveTo(from, y);
    stroke.lineTo(until, y);
  }
  return { stroke };
}

// backdrop shades the phases, hatches the faults and rules the changes of mode.
function backdrop(plot) {
  const { ctx, bbox: { left, top, width, height } } = plot;
  const x = t => plot.valToPos(t, "x", true);
  const band = mark => ctx.fillRect(x(mark.from), top, x(mark.until) - x(mark.from), height);
  ctx.save();
  ctx.beginPath();
  ctx.rect(left, top, width, height);
  ctx.clip();
  ctx.fillStyle = theme("shade");
  run.phases.filter((_, i) => i % 2).forEach(band);
  ctx.fillStyle = hatching(ctx);
  view.faults?.forEach(band);

  // Past a few dozen the rules would hide the lines. The mode lane still has them all.
  const stretches = view.controlled?.filter(visible) ?? [];
  if (stretches.length * 40 * devicePixelRatio < width) {
    ctx.fillStyle = theme("violet");
    for (const t of stretches.flatMap(s => [s.from, s.until]).filter(t => t < whole.max)) {
      ctx.fillRect(Math.round(x(t)), top, devicePixelRatio, height);
    }
  }
  ctx.restore();
}

function hatching(ctx) {
  const size = Math.round(7 * devicePixelRatio);
  const tile = element("canvas", { width: size, height: size }).getContext("2d");
  Object.assign(tile, { strokeStyle: theme("red"), globalAlpha: 0.3, lineWidth: devicePixelRatio });
  tile.stroke(new Path2D(`M0 ${size}L${size} 0`));
  return ctx.createPattern(tile.canvas, "repeat");
}

// stepAt finds the step under the pointer, where uPlot would take the nearest end.
function stepAt(_plot, _series, nearest, t) {
  return run.ends[nearest] < t ? Math.min(nearest + 1, run.ends.length - 1) : nearest;
}

function tellMoment(step) {
  const [from, until] = [run.starts[step], run.ends[step]];
  const during = mark => mark.from < until && (mark.until > from || mark.from >= from);
  const marks = [run.phases, view.controlled ?? [], view.faults ?? [], view.alerts ?? []].flat().filter(during);
  byId("moment").textContent = step === null ? "" : [period(from, until), ...new Set(marks.map(m => m.label))].join(" · ");
}

const decades = (_plot, _axis, _min, max) => {
  const ticks = [0];
  for (let v = 10; v <= max; v *= max > 1e6 ? 100 : 10) ticks.push(v);
  return ticks;
};
const multiples = (base, factors) => Array.from({ length: 12 }, (_, n) => factors.map(f => f * base ** n)).flat();

function draw(chart) {
  const lines = chart.lines
    .map(line => ({ ...line, values: view.lines[line.key] ?? run[line.key], readout: element("b") }))
    .filter(line => line.values);
  const legend = lines.map(line => element("li", {}, swatch(line), line.label, line.readout));
  const figure = element("figure", {}, element("figcaption", {}, element("h3", {}, chart.title), element("ul", {}, ...legend)));
  byId("charts").append(figure);

  // On a phone the last chart is too far down to tell the time for the others.
  const timed = chart === charts.at(-1) || figure.clientWidth < 600;
  const axis = { stroke: theme("faint"), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  const dense = run.ends.filter(t => t >= shown.min && t <= shown.max).length > figure.clientWidth;
  const floor = chart.log ? 10 : chart.binary ? 1024 : 4;
  return new uPlot({
    width: figure.clientWidth,
    height: (chart.log ? 140 : 112) + (timed ? 16 : 0),
    padding: [8, 0, timed ? 0 : 8, 0],
    legend: { show: false },
    cursor: { y: false, dataIdx: stepAt, points: { show: false }, sync: { key: "time" }, drag: { setScale: false } },
    scales: {
      x: { time: false, range: () => [shown.min, shown.max] },
      // The inverse hyperbolic sine is a logarithm that has a place for zero.
      y: { distr: chart.log ? 4 : 1, range: (_plot, _min, max) => [0, Math.max(max * (chart.log ? 1.6 : 1.08), floor)] },
    },
    axes: [
      { ...axis, size: timed ? 24 : 0, space: 70, grid: { show: false }, incrs: timeTicks,
        values: (plot, ticks) => ticks.map(t => (timed && plot.valToPos(t, "x") < plot.bbox.width / devicePixelRatio - 20 ? instant(t) : "")) },
      { ...axis, size: parseInt(theme("gutter")), gap: 6, space: 24, grid: { stroke: theme("rule"), width: 1 },
        incrs: chart.binary ? multiples(1024, [1, 2, 5, 10, 20, 50, 100, 200, 500]) : multiples(10, [1, 2, 5]),
        ...(chart.log && { splits: decades, filter: (_plot, ticks) => ticks }),
        values: (_plot, ticks) => ticks.map(v => (v ? chart.tick(v) : "0")) },
    ],
    series: [{}, ...lines.map(({ colour, width = 2, dash = [], level, flat }) => ({
      stroke: theme(colour),
      width: dense && !flat ? width / 2 : width,
      dash: dash.map(length => length * devicePixelRatio),
      points: { show: false },
      ...(!(level && run.ends.length > 1) && { paths: steps }), // one point alone makes no line
    }))],
    hooks: {
      drawClear: [backdrop],
      setSelect: [zoomToSelection],
      setCursor: [plot => {
        const step = plot.cursor.left < 0 ? null : plot.cursor.idxs[1] ?? null;
        for (const { values, readout } of lines) {
          readout.textContent = step === null ? "" : values[step] === null ? "–" : chart.value(values[step]);
        }
        tellMoment(step);
      }],
    },
  }, [run.ends, ...lines.map(line => line.values)], figure);
}

const timeTicks = [0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, ...multiples(10, [1800, 3600, 7200])];

// Lanes name what the backdrop only shades.

function lane(kind, marks = []) {
  const share = t => Math.min(Math.max((t - shown.min) / (shown.max - shown.min), 0), 1);
  const room = byId("lanes").clientWidth;
  const items = marks.map((mark, i) => {
    if (!visible(mark)) return "";
    const [left, width] = [share(mark.from), share(mark.until) - share(mark.from)];
    const isInstant = kind !== "phase" && mark.from === mark.until;
    const item = element("span", {
      title: `${mark.label}, ${period(mark.from, mark.until)}`,
      className: isInstant ? "instant" : i % 2 ? "shaded" : "",
    }, isInstant ? (kind === "alert" ? "△" : "▲") : width * room > 24 ? mark.label : "");
    Object.assign(item.style, { left: 100 * left + "%", width: isInstant ? "" : 100 * width + "%" });
    return item;
  });
  return marks.length ? element("div", { className: "lane " + kind, role: "group", ariaLabel: kind }, ...items) : "";
}

function render() {
  view = run.views[byId("subscriber").selectedIndex];
  byId("folded").textContent = view.notes?.join(" ") ?? "";
  byId("lanes").replaceChildren(lane("phase", run.phases), lane("mode", view.controlled), lane("fault", view.faults), lane("alert", view.alerts));

  // While it is empty the page would be shorter, and lose its place.
  const holder = byId("charts");
  holder.style.minHeight = holder.offsetHeight + "px";
  plots.forEach(plot => plot.destroy());
  holder.replaceChildren();
  plots = charts.map(draw);
  requestAnimationFrame(() => (holder.style.minHeight = ""));
}

function zoomToSelection(plot) {
  const { left, width } = plot.select;
  if (width < 8) return plot.setSelect({ width: 0, height: 0 }, false);
  const stretch = { min: plot.posToVal(left, "x"), max: plot.posToVal(left + width, "x") };
  if (plot.cursor.event) setTimeout(() => show(stretch)); // once uPlot is done with the pointer
}

function show(stretch) {
  shown = stretch;
  render();
}

byId("subscriber").addEventListener("change", render);
byId("charts").addEventListener("dblclick", () => show(whole));
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", render);
addEventListener("resize", () => plots[0].width === byId("charts").clientWidth || render());
render();
