// Elements and charts. Text only ever goes in as text nodes, so no name is read as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const WIDTH = 360;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.01 ? 1 : 0)}%`;
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const range = (size) => Array.from({ length: size }, (_, index) => index);

// x with enough digits to show differences of the size `fine`.
function number(x, fine, fixed = false) {
  const places = -Math.floor(Math.log10(fine || Math.abs(x) / 100 || 1) + 1e-9);
  if (x && (places > 7 || Math.abs(x) >= 1e12)) {
    return x.toExponential(Math.min(Math.max(Math.floor(Math.log10(Math.abs(x))) + places, 0), 12));
  }
  const digits = Math.min(Math.max(places, 0), 7);
  const options = { maximumFractionDigits: digits, minimumFractionDigits: fixed ? digits : 0 };
  return x.toLocaleString("en", { ...options, signDisplay: "negative" }).replace("-", "−");
}

// Round [place, label] pairs from low to high.
function ticks(low, high, most, label = number) {
  const least = (high - low) / most || 1;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((k) => [(first + k) * gap, label((first + k) * gap, gap)]);
}

// A frame for marks in the data's units. Without ticks it is bare, and stretches to fit.
class Chart {
  constructor([left, right], [bottom, top], height, { xTicks, yTicks = [], xName, slanted, rooted } = {}) {
    const margin = yTicks.length || slanted ? 36 : 0;
    const foot = height - (xTicks ? (xName ? 32 : 18) + (slanted ? 24 : 0) : 1);
    this.x = (x) => +(margin + ((x - left) / (right - left || 1)) * (WIDTH - margin)).toFixed(1);
    this.y = (y) => +(foot - ((y - bottom) / (top - bottom || 1)) ** (rooted ? 0.5 : 1) * (foot - (xTicks ? 8 : 1))).toFixed(1);
    this.node = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, class: "low" });
    if (!xTicks) this.node.setAttribute("preserveAspectRatio", "none");
    for (const y of [bottom, ...yTicks.map(([y]) => y)]) this.path([left, right], [y, y], "rule");
    for (const [y, label] of yTicks) this.text(margin - 6, this.y(y) + 4, label, "end");
    for (const [x, label] of xTicks ?? []) {
      const text = this.text(this.x(x) + (slanted ? 4 : 0), foot + (slanted ? 10 : 14), label, slanted ? "end" : "middle");
      if (slanted) text.setAttribute("transform", `rotate(-55 ${this.x(x) + 4} ${foot + 10})`);
    }
    if (xName) this.text((WIDTH + margin) / 2, height - 3, xName, "middle");
  }

  add(tag, attributes, ...children) {
    return this.node.appendChild(svg(tag, attributes, ...children));
  }

  text(x, y, words, anchor, style = "") {
    return this.add("text", { x, y, "text-anchor": anchor, class: style }, words);
  }

  path(xs, ys, style) {
    this.add("path", { d: `M${xs.map((x, k) => `${this.x(x)},${this.y(ys[k])}`).join("L")}`, class: style });
  }

  band(xs, lows, highs, style) {
    this.path([...xs, ...xs.toReversed()], [...highs, ...lows.toReversed()], `band ${style}`);
  }

  dots(xs, ys, style) {
    xs.forEach((x, k) => this.add("circle", { cx: this.x(x), cy: this.y(ys[k]), r: 2.6, class: `solid ${style}` }));
  }

  bars(xs, lows, highs, half, style) {
    const box = (x, k) => `M${this.x(x - half)},${this.y(lows[k])}V${this.y(highs[k])}H${this.x(x + half)}V${this.y(lows[k])}Z`;
    this.add("path", { d: xs.map(box).join(""), class: style });
  }
}

const isBars = (axis) => Boolean(axis.labels || axis.discrete);

// Where the bins of a group begin, and how wide they are. All groups may share theirs.
function binsOf(axis, group) {
  const own = axis.start.length > 1 ? group : 0;
  return [axis.start[own], axis.width[own]];
}

// A chart in which bin k is centred on x = k.
function chartOfBins(axis, group, peak, height) {
  const span = [-0.5, axis.size - 0.5];
  const yTicks = isBars(axis) ? ticks(0, peak, 4, percent) : [];
  if (axis.labels) {
    const slanted = axis.size * (Math.max(...axis.labels.map((label) => label.length)) + 1) > 50;
    const xTicks = axis.labels.map((label, k) => [k, slanted ? clipped(label, 8) : label]);
    return new Chart(span, [0, peak], height + 14, { xTicks, yTicks, slanted });
  }
  const [start, width] = binsOf(axis, group);
  const roomy = number(start + axis.size * width, width).length <= 6;
  const xTicks =
    axis.discrete && axis.size <= (roomy ? 10 : 3)
      ? range(axis.size).map((k) => [k, number(start + (k + 0.5) * width, width / 100)])
      : ticks(start, start + axis.size * width, roomy ? 7 : 4).map(([x, label]) => [(x - start) / width - 0.5, label]);
  const xName = clipped(axis.name, 28) + (axis.rooted ? " (heights on a root scale)" : "");
  return new Chart(span, [0, peak], height, { xTicks, yTicks, xName, rooted: axis.rooted });
}
