// The lanes above the charts, which name what the backdrop only shades.

const nameOf = (lane, mark) => (lane.old ? "old: " : "") + mark.label;
const markRoom = 18; // pixels, which hold a number
const keyRoom = 12; // names

function drawLanes(lanes) {
  const rows = lanes.map(lane => element("div", { className: "lane " + lane.kind, role: "group", ariaLabel: lane.old ? "old" : lane.kind }));
  byId("lanes").replaceChildren(...rows);
  const least = (length(shown) * markRoom) / rows[0].clientWidth;
  lanes.forEach((lane, i) => rows[i].append(...(lane.kind === "phase" ? phaseElements(lane) : markElements(lane, least))));
  numberCramped([...byId("lanes").querySelectorAll("span")]);
}

const titleOf = (lane, mark) => `${nameOf(lane, mark)}, ${period(mark.from, mark.until)}`;
const few = names => names.slice(0, 3).join("; ") + (names.length > 3 ? `; and ${names.length - 3} more` : "");

function phaseElements(lane) {
  return lane.marks.map((mark, i) =>
    during(shown)(mark) ? cover(element("span", { title: titleOf(lane, mark), className: i % 2 ? "shaded" : "" }, mark.label), mark) : "");
}

// markElements gives each mark at least so much time, and joins those that would then overlap. Zooming parts them.
function markElements(lane, least) {
  const clusters = [];
  for (const mark of lane.marks.filter(during(shown))) {
    const from = clamp(mark.from, shown.from, shown.until - least);
    if (!(from < clusters.at(-1)?.until)) clusters.push({ from, until: from + least, marks: [] });
    const cluster = clusters.at(-1);
    cluster.marks.push(mark);
    cluster.until = Math.max(cluster.until, mark.until);
  }
  return clusters.map(({ marks, ...stretch }) => {
    const names = few([...new Set(marks.map(mark => mark.label))]);
    const title = few(marks.map(mark => titleOf(lane, mark)));
    return cover(element("span", { title }, marks.length > 1 ? `${names} (${marks.length} marks)` : names), stretch);
  });
}

// numberCramped puts a number in place of each name that does not fit, and spells
// the names out below. A mark that gets no number is named when it is pointed at or zoomed.
function numberCramped(marks) {
  // Measuring between changes would lay the page out once for each mark.
  const cramped = marks.filter(mark => mark.scrollWidth > mark.clientWidth).map(mark => ({ mark, room: mark.clientWidth }));
  const names = [...new Set(cramped.filter(({ room }) => room >= 8).map(({ mark }) => mark.textContent))];
  const unnamed = names.splice(keyRoom);
  for (const { mark, room } of cramped) {
    const number = names.indexOf(mark.textContent) + 1;
    mark.textContent = number && room >= 8 * String(number).length ? number : "";
  }
  const key = byId("key");
  key.style.minHeight = key.offsetHeight + "px"; // or a zoom would pull the charts up
  key.replaceChildren(...names.map((name, i) => element("li", {}, element("b", {}, i + 1), " ", name)));
  if (unnamed.length) key.append(element("li", {}, "Zoom in to name the rest."));
}

// drawLegend says what the backdrop of the charts means.
function drawLegend(lanes) {
  const entries = Object.entries(backdropKinds).flatMap(([className, kinds]) => {
    const here = kinds.filter(kind => lanes.some(lane => !lane.old && lane.kind === kind));
    const meaning = here.join(", ") + (className === "ruled" ? ": begins or ends" : "");
    return here.length ? [element("li", {}, element("i", { className }), meaning)] : [];
  });
  byId("backdrop").replaceChildren(...entries);
}

// momentOf says when a step was, and what was going on.
function momentOf(step, lanes) {
  const stretch = stretchOf(step);
  const names = lanes.flatMap(lane => lane.marks.filter(during(stretch)).map(mark => nameOf(lane, mark)));
  return [period(stretch.from, stretch.until), ...new Set(names)].join(" · ");
}
