// Charts, and the tip that gives their values.

const WIDTH = 360;

// Round [place, label] pairs from low to high.
function ticks(low, high, most, label = number) {
  const least = (high - low) / most || 1;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
  const first = Math.ceil(low / gap);
  return range(Math.floor(high / gap) - first + 1).map((k) => [(first + k) * gap, label((first + k) * gap, gap)]);
}
const percentTick = (share, gap) => `${number(100 * share, 100 * gap)}%`;

// A frame for marks in the data's units.
class Chart {
  constructor([left, right], [bottom, top], height, { name, xTicks, yTicks = [], xName }) {
    const margin = yTicks.length ? 10 + 7 * Math.max(...yTicks.map(([, label]) => label.length)) : 10;
    this.foot = height - 32;
    this.x = (x) => +(margin + ((x - left) / (right - left || 1)) * (WIDTH - margin - 12)).toFixed(1);
    this.y = (y) => +(this.foot - ((y - bottom) / (top - bottom || 1)) * (this.foot - 8)).toFixed(1);
    this.node = svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": name });
    for (const y of [bottom, ...yTicks.map(([y]) => y)]) this.path([left, right], [y, y], "rule");
    for (const [y, label] of yTicks) this.text(margin - 6, this.y(y) + 4, label, "end");
    for (const [x, label] of xTicks) this.text(this.x(x), this.foot + 14, label, "middle");
    this.text((WIDTH + margin) / 2, height - 3, xName.length > 50 ? `${xName.slice(0, 49)}…` : xName, "middle");
  }

  add(tag, attributes, ...children) {
    return this.node.appendChild(svg(tag, attributes, ...children));
  }

  text(x, y, words, anchor, style = "") {
    this.add("text", { x, y, "text-anchor": anchor, class: style }, words);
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

  // What the tip says while the pointer is nearest to each x.
  tips(xs, say) {
    const places = xs.map(this.x);
    places.forEach((x, k) => {
      const [from, to] = [((places[k - 1] ?? x - 16) + x) / 2, ((places[k + 1] ?? x + 16) + x) / 2];
      this.add("rect", { x: from, y: 0, width: Math.max(to - from, 0), height: this.foot, class: "spot", "data-tip": say(k) });
    });
  }
}

// A value and its interval along a line from `least` to `most`. What lies off the line is an arrow.
function strip(value, low, high, [least, most], style, mark) {
  const place = (x) => Math.min(Math.max((x - least) / (most - least || 1), 0), 1) * 100;
  const part = (name, from, to = from, ...text) =>
    html("i", { class: name, style: `left: ${place(from)}%; width: ${place(to) - place(from)}%` }, ...text);
  const dot = value > most ? part("off", value, value, "▶") : value < least ? part("off", value, value, "◀") : part("dot", value);
  const marks = mark === undefined ? [] : [part("mark", mark)];
  return html("span", { class: `strip ${style}`, "aria-hidden": true }, ...marks, part("span", low, high), dot);
}

function showTip(text, { clientX, clientY }) {
  const tip = Object.assign(find("#tip"), { hidden: !text, textContent: text ?? "" });
  const left = Math.min(Math.max(clientX - tip.offsetWidth / 2, 4), innerWidth - tip.offsetWidth - 4);
  tip.style = `left: ${left}px; top: ${clientY - tip.offsetHeight - 12}px`;
}
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => showTip(event.target.closest?.("[data-tip]")?.dataset.tip, event));
}
addEventListener("scroll", () => (find("#tip").hidden = true));
