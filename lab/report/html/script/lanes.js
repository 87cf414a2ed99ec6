// The lanes above the charts, which name what the backdrop only shades.

const nameOf = (lane, mark) => (lane.old ? "old: " : "") + mark.label;

function drawLanes(lanes) {
  const rows = lanes.map(lane => {
    const marks = lane.marks.map((mark, i) => (during(shown)(mark) ? markElement(lane, mark, i) : ""));
    return element("div", { className: "lane " + lane.kind, role: "group", ariaLabel: lane.old ? "old" : lane.kind }, ...marks);
  });
  byId("lanes").replaceChildren(...rows);
  numberCramped([...byId("lanes").querySelectorAll("span:not(.instant)")]);
}

function markElement(lane, mark, i) {
  const title = `${nameOf(lane, mark)}, ${period(mark.from, mark.until)}`;
  if (lane.kind !== "phase" && mark.from === mark.until) {
    return cover(element("span", { title, className: "instant" }, lane.kind === "alert" ? "△" : "▲"), mark);
  }
  return cover(element("span", { title, className: i % 2 ? "shaded" : "" }, mark.label), mark);
}

// numberCramped puts a number in place of each name that does not fit, and spells
// the names out below. A mark too narrow for that is named when it is pointed at or zoomed.
function numberCramped(marks) {
  // Measuring between changes would lay the page out once for each mark.
  const cramped = marks.filter(mark => mark.scrollWidth > mark.clientWidth).map(mark => ({ mark, room: mark.clientWidth }));
  const names = [...new Set(cramped.filter(({ room }) => room >= 8).map(({ mark }) => mark.textContent))];
  for (const { mark, room } of cramped) {
    const numeral = String(names.indexOf(mark.textContent) + 1);
    mark.textContent = room >= 8 * numeral.length ? numeral : "";
  }
  byId("key").replaceChildren(...names.map((name, i) => element("li", {}, element("b", {}, i + 1), " ", name)));
}

// momentOf says when a step was, and what was going on.
function momentOf(step, lanes) {
  const stretch = stretchOf(step);
  const names = lanes.flatMap(lane => lane.marks.filter(during(stretch)).map(mark => nameOf(lane, mark)));
  return [period(stretch.from, stretch.until), ...new Set(names)].join(" · ");
}
