// Every group, a page at a time. The page shown is the one that holds the chosen group.

const PAGE = 14;
const MOST_SIDE_BY_SIDE = 9; // columns that fit on paper
const folded = (text) => text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();
const searchable = data.names.map(folded);
const collator = new Intl.Collator("en", { numeric: true });
const sorting = { column: null, sign: 1, figure: null };

const NAME = { title: "group", name: "group", values: data.names };
const ROWS = { title: `${data.unit}s`, name: "rows", values: data.rows };
const shownFigures = () => data.figures.filter(({ column }) => column === state.figure.column);
const isOneColumn = () => find("#chosen").offsetTop > find("#groups").offsetTop;
const placeOf = ({ order }, value) => (order ? order.indexOf(value) : value);

function sortBy(column) {
  Object.assign(sorting, { column, sign: sorting.column === column ? -sorting.sign : column === NAME ? 1 : -1 });
  relist({ toTop: true });
}

function listing() {
  const typed = find("#search").value.trim();
  const [wanted, least] = [folded(typed), +find("#least").value];
  const matches = (group) => (wanted ? searchable[group].includes(wanted) : data.names[group].includes(typed));
  const { column, sign } = sorting;
  const keys = column.values.map((value) => placeOf(column, value));
  const compare = typeof keys[0] === "string" ? collator.compare : (a, b) => a - b;
  return everyGroup.filter((group) => data.rows[group] >= least && matches(group)).sort((a, b) => sign * compare(keys[a], keys[b]));
}

function relist({ toTop }) {
  const listed = listing();
  change({ listed, chosen: toTop && listed.length ? listed[0] : state.chosen });
}

function exactMatch() {
  const typed = find("#search").value.trim();
  return state.listed.find((group) => data.names[group] === typed) ?? state.listed.find((group) => searchable[group] === folded(typed));
}

// The common axis of the strips, which far groups must not flatten.
function axisOf(figure) {
  const [lows, highs] = [figure.low, figure.high].map((ends) => ends.map((end) => placeOf(figure, end)).sort((a, b) => a - b));
  const strays = Math.floor(lows.length / 30);
  const [low, high] = [lows[strays], highs.at(-1 - strays)];
  return [Math.max(lows[0], 2 * low - high), Math.min(highs.at(-1), 2 * high - low)];
}

function rowOf(group, axis) {
  const { figure } = state;
  const cell = (each) =>
    html("td", { "data-figure": each.name, "data-title": each.title, class: each === figure ? "leading" : "" }, html("span", {}, valueOf(each, group)), html("small", {}, intervalOf(each, group)));
  const places = [figure.values[group], figure.low[group], figure.high[group], figure.typical[1]].map((value) => placeOf(figure, value));
  const colour = charted().includes(group) ? colourOf(group) : "plain";
  const remark = unusual.has(group) ? [html("small", { class: "unusual" }, "unusual")] : [];
  return html(
    "tr", { id: `row${group}`, "aria-selected": group === state.chosen, onclick: () => (isOneColumn() ? visit : change)({ chosen: group }) },
    html("th", { scope: "row" }, html("span", { class: "name" }, data.names[group]), ...remark),
    html("td", { "data-figure": "rows", "data-title": ROWS.title }, html("span", {}, count(data.rows[group]))),
    ...shownFigures().map(cell),
    html("td", { class: "picture", "data-tip": `${capital(figure.title)}: ${valueOf(figure, group)} (${intervalOf(figure, group)})` }, strip(...places.slice(0, 3), axis, colour, places[3])),
  );
}

function headerOf(column) {
  const direction = sorting.column !== column ? "none" : sorting.sign > 0 ? "ascending" : "descending";
  return html("th", { scope: "col", "aria-sort": direction }, html("button", { id: `by-${column.name}`, onclick: () => sortBy(column) }, column.title));
}

function showTable() {
  if (sorting.figure !== state.figure) {
    Object.assign(sorting, { figure: state.figure, column: state.figure, sign: -1, axis: axisOf(state.figure) });
    state.listed = listing();
  }
  const { listed } = state;
  const first = PAGE * Math.floor(Math.max(listed.indexOf(state.chosen), 0) / PAGE);
  const [inSight, focused] = [listed.slice(first, first + PAGE), document.activeElement.id];
  write("#groups thead tr", ...[NAME, ROWS, ...shownFigures()].map(headerOf), html("th", { class: "picture" }, state.figure.title));
  write("#groups tbody", ...inSight.map((group) => rowOf(group, sorting.axis)));
  document.getElementById(focused)?.focus({ preventScroll: true });
  fitTables();
  find("#groups table").setAttribute("aria-activedescendant", `row${state.chosen}`);
  write("#matches", listed.length ? `${count(first + 1)} to ${count(first + inSight.length)} of ${count(listed.length)}` : "No group here matches.");
  find("#previous").disabled = !first;
  find("#next").disabled = first + PAGE >= listed.length;
  const leftOut = data.totals.groups - everyGroup.length;
  const mayBeLeftOut = leftOut && find("#search").value.trim() && exactMatch() === undefined;
  Object.assign(find("#left-out"), {
    hidden: !mayBeLeftOut,
    textContent: `No listed group has exactly this name. It may be one of the ${count(leftOut)} that were left out of this page; the summary table has them all.`,
  });
}

function fitTables() {
  for (const table of document.querySelectorAll("#groups table, #scores table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentNode.querySelector("h2").offsetWidth || table.rows[0].cells.length > MOST_SIDE_BY_SIDE);
  }
}

function step(by) {
  const place = Math.min(Math.max(state.listed.indexOf(state.chosen) + by, 0), state.listed.length - 1);
  if (place >= 0) change({ chosen: state.listed[place] });
}

async function download() {
  const unpacked = new Blob([bytesOf(data.download)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const file = new Blob([await new Response(unpacked).arrayBuffer()], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "groups.csv" }).click();
}

find("#groups table").onkeydown = (event) => {
  const by = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE, PageUp: -PAGE, End: Infinity, Home: -Infinity }[event.key];
  if (event.target !== event.currentTarget || (!by && event.key !== " ")) return;
  event.preventDefault();
  if (by) step(by);
  else toggleKept();
  find(`#row${state.chosen}`)?.scrollIntoView({ block: "nearest" });
};
find("#search").oninput = find("#least").oninput = () => relist({ toTop: false });
find("#search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter" && state.listed.length) visit({ chosen: exactMatch() ?? state.listed[0] });
});
find("#previous").onclick = () => step(-PAGE);
find("#next").onclick = () => step(PAGE + !state.listed.includes(state.chosen));
find("#download").onclick = download;
find("#terms").hidden = !data.figures.some(({ name }) => name.endsWith("sd"));
write("#unit", `${data.unit}s`);
addEventListener("resize", fitTables);
panels.push(showTable);
