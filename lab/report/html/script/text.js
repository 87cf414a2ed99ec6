// Figures as text, and text as elements. A name only ever reaches the page as a
// text node or an attribute's value, never as markup.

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

const byId = id => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
