// One chart, drawn by uPlot. Its own cursor knows only the mouse, so controls.js takes its place.

const theme = name => getComputedStyle(document.body).getPropertyValue("--" + name).trim();

const multiples = (base, factors) => Array.from({ length: 12 }, (_, n) => factors.map(f => f * base ** n)).flat();
const timeTicks = [0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, ...multiples(10, [1800, 3600, 7200])];

function decades(_plot, _axis, _min, max) {
  const ticks = [0];
  for (let v = 10; v <= max; v *= max > 1e6 ? 100 : 10) ticks.push(v);
  return ticks;
}

class Chart {
  cursor = element("div", { className: "cursor", hidden: true });
  selection = element("div", { className: "selection", hidden: true });

  constructor(kind, lines, lanes, holder) {
    this.kind = kind;
    this.lines = lines.map(line => ({ ...line, readout: element("b") }));
    const legend = this.lines.map(line => element("li", {}, swatch(line), line.label, line.readout));
    this.figure = element("figure", {}, element("figcaption", {}, element("h3", {}, kind.title), element("ul", {}, ...legend)));
    holder.append(this.figure);

    // The faintest lines are drawn first, so that they hide none of the others.
    const layers = lines.toSorted((a, b) => !!b.pale - !!a.pale || (b.colour === "sky") - (a.colour === "sky"));
    this.plot = new uPlot({
      ...this.size(),
      padding: [8, 0, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { time: false, range: () => [shown.from, shown.until] },
        // The inverse hyperbolic sine is a logarithm that has a place for zero.
        y: { distr: kind.log ? 4 : 1, range: () => [0, Math.max(this.highest() * (kind.log ? 1.6 : 1.08), kind.floor)] },
      },
      axes: axes(kind),
      series: [{}, ...layers.map(line => this.series(line))],
      hooks: { drawClear: [plot => backdrop(plot, lanes)] },
    }, [run.ends, ...layers.map(line => line.values)], this.figure);

    // To a screen reader the chart is a slider over time, whose value is the readout.
    this.area = Object.assign(this.plot.over, { tabIndex: 0, role: "slider", ariaLabel: kind.title, ariaValueMin: 0, ariaValueMax: lastStep });
    this.area.append(this.cursor, this.selection);
  }

  size() {
    return { width: this.figure.clientWidth, height: this.kind.log ? 150 : 122 };
  }

  highest() {
    return Math.max(0, ...stepsIn(shown).map(step => Math.max(...this.lines.map(line => line.values[step]))));
  }

  series({ colour, width, dash, flat, pale }) {
    const dense = run.ends.length > this.figure.clientWidth;
    return {
      stroke: theme(colour),
      alpha: pale ? 0.3 : 1,
      width: dense && !flat ? width / 2 : width,
      dash: dash.map(part => part * devicePixelRatio),
      points: { show: false },
      paths: staircase,
    };
  }

  rescale() {
    this.plot.setData(this.plot.data);
  }

  // read shows a step's values, or none if it is null.
  read(step, moment) {
    for (const { values, readout } of this.lines) {
      readout.textContent = step === null ? "" : values[step] === null ? "–" : this.kind.value(values[step]);
    }
    this.cursor.hidden = step === null;
    if (step !== null) cover(this.cursor, stretchOf(step));
    const values = this.lines.map(line => `${line.label} ${line.readout.textContent}`);
    Object.assign(this.area, { ariaValueNow: step ?? 0, ariaValueText: step === null ? "no window chosen" : [moment, ...values].join(", ") });
  }

  // stepNear finds the step that a pointer means. A peak can be narrower than a
  // finger, or a pixel, so a line within reach counts for more than what is straight below.
  stepNear(x, y, reach) {
    const width = this.area.clientWidth;
    let nearest = { step: stepAt(timeAt(x / width)), distance: reach };
    for (const step of stepsIn({ from: timeAt((x - reach) / width), until: timeAt((x + reach) / width) })) {
      const across = x - clamp(x, width * shareOf(run.starts[step]), width * shareOf(run.ends[step]));
      for (const { values } of this.lines.filter(line => line.values[step] !== null)) {
        const distance = Math.hypot(across, y - this.plot.valToPos(values[step], "y"));
        if (distance < nearest.distance) nearest = { step, distance };
      }
    }
    return nearest.step;
  }
}

function swatch({ colour, width, dash, pale }) {
  const [svg, path] = ["svg", "path"].map(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  path.setAttribute("d", "M0 4h24");
  Object.assign(path.style, { stroke: `var(--${colour})`, strokeWidth: width, strokeDasharray: dash.join(" "), opacity: pale ? 0.3 : 1 });
  svg.append(path);
  return svg;
}

function axes(kind) {
  const style = { stroke: theme("faint"), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  const fits = (plot, t) => plot.valToPos(t, "x") < plot.bbox.width / devicePixelRatio - 24;
  return [
    { ...style, size: 20, space: 70, grid: { show: false }, incrs: timeTicks,
      values: (plot, ticks) => ticks.map(t => (fits(plot, t) ? instant(t) : "")) },
    { ...style, size: parseInt(theme("gutter")), gap: 6, space: 24, grid: { stroke: theme("rule"), width: 1 },
      incrs: kind.binary ? multiples(1024, [1, 2, 5, 10, 20, 50, 100, 200, 500]) : multiples(10, [1, 2, 5]),
      ...(kind.log && { splits: decades, filter: (_plot, ticks) => ticks }),
      values: (_plot, ticks) => ticks.map(v => (v ? kind.tick(v) : "0")) },
  ];
}

// staircase draws each value across its own step, so that the line under the pointer is
// the value in the readout. uPlot's stepped paths would leave out the first step after each gap.
function staircase(plot, series) {
  const stroke = new Path2D();
  const values = plot.data[series];
  let joined = false;
  for (const step of stepsIn(shown)) {
    if (values[step] !== null) {
      const y = plot.valToPos(values[step], "y", true);
      stroke[joined ? "lineTo" : "moveTo"](plot.valToPos(run.starts[step], "x", true), y);
      stroke.lineTo(plot.valToPos(run.ends[step], "x", true), y);
    }
    joined = values[step] !== null;
  }
  return { stroke };
}

const backdropKinds = { hatched: ["fault", "outage", "incident"], ruled: ["mode", "rebalance", "deploy", "scaling"] };

// backdrop shades every other phase, and hatches or rules the other marks.
// The old run's marks stay in their lanes.
function backdrop({ ctx, bbox: { left, top, width, height } }, lanes) {
  const marksOf = (...kinds) => lanes.filter(lane => !lane.old && kinds.includes(lane.kind)).flatMap(lane => lane.marks);
  const x = t => left + width * shareOf(t);
  const band = mark => ctx.fillRect(x(mark.from), top, x(mark.until) - x(mark.from), height);
  ctx.save();
  ctx.fillStyle = theme("shade");
  marksOf("phase").filter((_, i) => i % 2).forEach(band);
  ctx.fillStyle = hatching(ctx);
  marksOf(...backdropKinds.hatched).forEach(band);

  // Past a few dozen the rules would hide the lines. The lanes still have them all.
  const edges = marksOf(...backdropKinds.ruled).flatMap(mark => [mark.from, mark.until]).filter(t => t >= shown.from && t < shown.until);
  if (edges.length * 20 * devicePixelRatio < width) {
    ctx.fillStyle = theme("violet");
    edges.forEach(t => ctx.fillRect(Math.round(x(t)), top, devicePixelRatio, height));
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
