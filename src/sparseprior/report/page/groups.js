// The groups one by one: their table, their map, and the one that is chosen.

const ROW_HEIGHT = 44;
const SPARE_ROWS = 4;
const UNUSUAL = 0.01;
const MOST_CHIPS = 12;

const everyGroup = range(data.names.length);
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const searchable = data.names.map(folded);
const isUnusual = (group) => data.pValues[group] < UNUSUAL;
const state = { chosen: 0, order: everyGroup, listed: everyGroup, sortedBy: null, sign: 1 };

for (const picture of data.pictures) {
  picture.bytes = Uint8Array.from(atob(picture.heights), (letter) => letter.charCodeAt(0));
}

// A group's estimate, the two ends of its band, and the pool.
function layersOf({ bytes, size, peaks }, group) {
  return range(4).map((layer) => range(size).map((k) => peaks[group] * (bytes[(4 * group + layer) * size + k] / 255) ** 2));
}

function drawGroup(chart, picture, group, withPool) {
  const [masses, lows, highs, pool] = layersOf(picture, group);
  const xs = range(picture.size);
  if (isBars(picture)) {
    chart.bars(xs, lows, highs, 0.4, "band");
    chart.bars(xs, xs.map(() => 0), masses, 0.16, "solid");
    if (withPool) xs.forEach((x) => chart.path([x - 0.4, x + 0.4], [pool[x], pool[x]], "line dashed pool"));
  } else {
    chart.band(xs, lows, highs, "");
    if (withPool) chart.path(xs, pool, "line dashed pool");
    chart.path(xs, masses, "line");
  }
  return chart.node;
}

function choose(group) {
  state.chosen = group;
  find("#chosen .finding").textContent = `${data.names[group]}: ${counted(data.rows[group], "row")}`;
  const height = data.pictures.length > 1 ? 105 : 200;
  find("#chosen .pictures").replaceChildren(
    ...data.pictures.map((each) => drawGroup(chartOfBins(each, group, each.peaks[group], height), each, group, true)),
  );
  for (const row of document.querySelectorAll("tr.group")) row.ariaCurrent = +row.dataset.group === group;
  drawMap();
}

// The table. Only the rows in sight exist; two empty ones stand for the rest.

function figureCell({ values, share }) {
  if (share) return (group) => percent(values[group]);
  if (typeof values[0] === "string") return (group) => values[group];
  const [low, , high] = data.figures;
  return (group) => number(values[group], (high.values[group] - low.values[group]) / 20);
}

function pictureCell(picture) {
  const span = [-0.5, picture.size - 0.5];
  return (group) => drawGroup(new Chart(span, [0, picture.peaks[group]], 34, { rooted: picture.rooted }), picture, group, false);
}

const columns = [
  { name: "group", values: data.names, cell: (group) => html("button", { title: data.names[group] }, data.names[group]) },
  { name: "rows", values: data.rows, cell: (group) => count(data.rows[group]) },
  ...data.figures.map((figure) => ({ ...figure, cell: figureCell(figure), isFigure: true })),
  {
    name: "p-value",
    values: data.pValues,
    cell: (group) => html("span", { class: isUnusual(group) ? "high" : "" }, `${data.pValues[group]}`),
  },
  ...data.pictures.map((picture) => ({ name: picture.name, values: picture.medians, cell: pictureCell(picture), picture })),
];

function drawRows() {
  const { scrollTop, clientHeight } = find("#scroller");
  const size = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const inSight = state.listed.slice(first, first + size);
  const gap = (rows) => html("tr", { style: `height: ${Math.max(rows, 0) * ROW_HEIGHT}px` });
  const existing = new Map([...document.querySelectorAll("tr.group")].map((row) => [+row.dataset.group, row]));
  const focused = document.activeElement;
  const rows = inSight.map((group) => existing.get(group) ?? rowOf(group));
  find("#groups tbody").replaceChildren(gap(first), ...rows, gap(state.listed.length - first - size));
  focused.focus({ preventScroll: true });
}

function rowOf(group) {
  const attributes = { class: "group", "data-group": group, "aria-current": group === state.chosen };
  const row = html("tr", attributes, ...columns.map(({ cell }) => html("td", {}, cell(group))));
  row.onclick = () => choose(group);
  return row;
}

function relist() {
  const wanted = folded(find("input").value.trim());
  state.listed = state.order.filter((group) => searchable[group].includes(wanted));
  find("#matches").textContent = `${wanted ? `${count(state.listed.length)} of ` : ""}${count(everyGroup.length)}`;
  find("#scroller").scrollTop = 0;
  drawRows();
}

function sortBy(column) {
  const { values } = column;
  state.sign = state.sortedBy === column ? -state.sign : 1;
  state.sortedBy = column;
  const compare = typeof values[0] === "string" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  state.order = everyGroup.toSorted((a, b) => state.sign * compare(values[a], values[b]));
  for (const each of columns) each.header.ariaSort = each !== column ? null : state.sign > 0 ? "ascending" : "descending";
  relist();
}

function axisInWords(picture) {
  if (picture.labels) return `The bars, for the commonest categories, are ${picture.labels.map((label) => clipped(label, 16)).join(", ")}.`;
  if (picture.start.length > 1) return `Each picture of ${picture.name} spans its own group's range.`;
  const [start, width] = binsOf(picture, 0);
  const [from, to] = [start + picture.step / 2, start + picture.size * width - picture.step / 2].map((x) => number(x, width));
  return `Pictures of ${picture.name} run from ${from} to ${to}.`;
}

function showTable() {
  for (const column of columns) {
    const style = column.picture ? `picture ${data.pictures.length === 1 ? "only" : ""}` : "";
    column.header = html("th", { class: style, title: column.name }, column.values ? html("button", {}, column.name) : column.name);
    if (column.isFigure) {
      const longest = Math.max(...everyGroup.slice(0, 50).map((group) => column.cell(group).length));
      if (longest > 7) column.header.style.width = `${Math.min(longest, 20) + 4}ch`;
    }
    if (column.values) column.header.onclick = () => sortBy(column);
    find("#groups thead tr").append(column.header);
  }
  const hidden = data.totals.columns > data.pictures.length;
  const some = hidden ? [`These are ${data.pictures.length} of the ${count(data.totals.columns)} columns.`] : [];
  find("#groups .note").textContent = [...some, ...data.pictures.map(axisInWords), "Click a heading to sort."].join(" ");
  find("input").oninput = relist;
  find("#scroller").onscroll = drawRows;
  new ResizeObserver(drawRows).observe(find("#scroller"));
  relist();
}

function showUnusual() {
  const flagged = everyGroup.filter(isUnusual).sort((a, b) => data.pValues[a] - data.pValues[b] || data.rows[b] - data.rows[a]);
  const byChance = UNUSUAL * everyGroup.length;
  const expected = byChance < 1 ? "fewer than one" : `about ${count(Math.round(byChance))}`;
  find("#unusual p").textContent = flagged.length
    ? `${counted(flagged.length, "group")} with a p-value under ${UNUSUAL}, where chance alone would give ${expected}. The least like the rest:`
    : `None: no group has a p-value under ${UNUSUAL}.`;
  find("#unusual .note").textContent = data.rowsJudged
    ? `For speed, each is judged on at most ${data.rowsJudged} of its rows; posterior.p_value() uses more.`
    : "";
  for (const group of flagged.slice(0, MOST_CHIPS)) {
    find("#unusual .chips").appendChild(html("button", {}, data.names[group])).onclick = () => choose(group);
  }
}

// The map.

const canvas = find("canvas");
const [across, up] = [0, 1].map((axis) => {
  const values = data.map[axis] ?? everyGroup.map(() => 0);
  const sorted = values.toSorted((a, b) => a - b);
  const strays = Math.floor(values.length / 1000);
  const [low, high] = [sorted[strays], sorted.at(-1 - strays)];
  return { values, middle: (low + high) / 2, span: high - low };
});
up.span = Math.max(up.span, across.span / 4); // a slight second direction must look slight
const places = [across, up].map(({ values, middle, span }) =>
  values.map((value) => Math.min(Math.max(0.5 + (value - middle) / (span || 1), 0), 1)),
);

function locator() {
  const { clientWidth, clientHeight } = canvas;
  return (group) => [8 + places[0][group] * (clientWidth - 16), 8 + (1 - places[1][group]) * (clientHeight - 16)];
}

function drawMap() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [pen, locate] = [canvas.getContext("2d"), locator()];
  const colourOf = (selector) => getComputedStyle(find(selector)).color;
  const [blue, orange, ink] = [".brand", "#map .high", "h1"].map(colourOf);
  const size = Math.min(9 / everyGroup.length ** 0.25, 3);
  const circle = (group, radius) => {
    pen.beginPath();
    pen.arc(...locate(group), radius, 0, 2 * Math.PI);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  for (const group of [...everyGroup, ...everyGroup.filter(isUnusual)]) {
    [pen.fillStyle, pen.globalAlpha] = isUnusual(group) ? [orange, 0.8] : [blue, 0.15 + size / 8];
    circle(group, size * Math.min(0.8 + 0.35 * Math.log10(1 + data.rows[group]), 2));
    pen.fill();
  }
  Object.assign(pen, { strokeStyle: ink, globalAlpha: 1, lineWidth: 2 });
  circle(state.chosen, 6.5);
  pen.stroke();
}

function nearest({ offsetX, offsetY }) {
  const locate = locator();
  const distances = everyGroup.map(locate).map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
  return distances.indexOf(Math.min(...distances));
}

function showMap() {
  const tip = find(".tip");
  canvas.onpointermove = (event) => {
    const group = nearest(event);
    const [x, y] = locator()(group);
    Object.assign(tip, { hidden: false, textContent: clipped(data.names[group], 40), style: `left: ${x}px; top: ${y}px` });
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onclick = (event) => {
    choose(nearest(event));
    find("#chosen").scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  new ResizeObserver(drawMap).observe(canvas);
}

showTable();
showUnusual();
showMap();
choose(Math.max(data.rows.findIndex((rows) => rows >= data.medianRows), 0));
