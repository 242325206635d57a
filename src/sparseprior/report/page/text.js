// The data, and how it is written. Text only ever goes in as text nodes, so no name is read as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const range = (size) => Array.from({ length: size }, (_, index) => index);
const everyGroup = range(data.names.length);

const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const wordsOf = (text) => new Uint16Array(bytesOf(text).buffer);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const write = (selector, ...parts) => find(selector).replaceChildren(...parts);

const count = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const placesFor = (size) => -Math.floor(Math.log10(Math.abs(size)) + 1e-9);

// x with enough digits to show differences of the size `fine`.
function number(x, fine, fixed = false) {
  const places = placesFor(fine || x / 100 || 1);
  if (x && (places > 7 || Math.abs(x) >= 1e12)) return x.toExponential(Math.min(Math.max(places - placesFor(x), 0), 12));
  const digits = Math.min(Math.max(places, 0), 7);
  const options = { maximumFractionDigits: digits, minimumFractionDigits: fixed && Math.abs(x) >= 10 ** -digits / 2 ? digits : 0 };
  return x.toLocaleString("en", { ...options, signDisplay: "negative" }).replace("-", "−");
}

// At least two digits, unless they lie far below the `doubt`; and more if that is small.
function amount(x, doubt) {
  const fine = doubt ? Math.max(Math.min(doubt / 5, Math.abs(x) / 10), doubt / 500) : Math.abs(x) / 100;
  return number(x, fine, !Number.isInteger(x));
}

function percent(share, doubt = 0.1) {
  const fine = Math.min(Math.max(Math.min(doubt / 5 || 1, share / 10, (1 - share) / 10), 1e-6), 0.01);
  return `${number(100 * share, 100 * fine, share > 0 && share < 1)}%`;
}

const LEVEL = `${number(100 * data.level, 0.1)}%`;

// A value of a figure, written as finely as the group's interval calls for.
function written(figure, value, group) {
  if (typeof value === "string") return value;
  const doubt = figure.low && group !== undefined ? figure.high[group] - figure.low[group] : undefined;
  return figure.share ? percent(value, doubt) : amount(value, doubt);
}
const valueOf = (figure, group) => written(figure, figure.values[group], group);
const intervalOf = (figure, group) =>
  figure.low ? `${written(figure, figure.low[group], group)} to ${written(figure, figure.high[group], group)}` : "";
