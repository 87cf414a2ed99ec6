// Which lines make which chart. A key is a line's name in lines.go.

const limit = { colour: "red", flat: true, dash: [9, 3, 2, 3] };

// A line that is a detail is left out when two runs share the chart.
const chartKinds = [
  { title: "Events a second", tick: short, value: number, floor: 4, lines: [
    { key: "arrivals", label: "arrivals", colour: "amber", dash: [5, 3] },
    { key: "deliveries", label: "deliveries", colour: "violet", dash: [2, 2] },
    { key: "completions", label: "completions", colour: "blue" },
  ] },
  { title: "Queue", tick: short, value: number, floor: 4, lines: [
    { key: "queue", label: "at end", colour: "blue" },
    { key: "queuePeak", label: "peak", colour: "sky", width: 3 },
    { key: "lag", label: "worst partition", colour: "violet", dash: [5, 3] },
    { key: "predicted", label: "predicted", colour: "amber", width: 3, dash: [2, 5], detail: true },
    { ...limit, key: "queueLimit", label: "limit" },
  ] },
  { title: "Members", tick: short, value: number, floor: 4, lines: [
    { key: "members", label: "in all", colour: "amber", dash: [5, 3] },
    { key: "ready", label: "ready", colour: "blue" },
  ] },
  { title: "Age, log scale", tick: duration, value: duration, floor: 10, log: true, lines: [
    { key: "p50", label: "p50", colour: "faint", width: 1.25, dash: [2, 2], detail: true },
    { key: "p99", label: "p99", colour: "blue" },
    { key: "max", label: "max", colour: "sky", width: 1, detail: true },
    { ...limit, key: "ageLimit", label: "p99 limit" },
    { ...limit, key: "maxLimit", label: "max limit", width: 1, detail: true },
  ] },
  { title: "Staleness", tick: duration, value: duration, floor: 4, lines: [
    { key: "staleness", label: "oldest unserved update", colour: "blue" },
    { ...limit, key: "stalenessLimit", label: "limit" },
  ] },
  { title: "Memory", tick: bytes, value: bytes, floor: 1024, binary: true, lines: [
    { key: "mailbox", label: "mailbox", colour: "blue" },
    { key: "heap", label: "process heap", colour: "amber", dash: [5, 3] },
  ] },
];

// The old run's line is a pale band, so that the new one shows where it lies on top.
const oldLine = line => ({ ...line, key: "old " + line.key, label: "old " + line.label, width: (line.width ?? 2) + 3, pale: true });

// linesOf returns those of a chart's lines that a view has values for.
function linesOf(kind, view) {
  return kind.lines
    .filter(line => !(run.compared && line.detail))
    .flatMap(line => [oldLine(line), line])
    .map(line => ({ width: 2, dash: [], ...line, values: view.lines[line.key] ?? run.lines[line.key] }))
    .filter(line => line.values);
}
