// The chosen group, beside any that were kept for comparison.

const BEYOND = 0.02; // a share of the mass that is worth a word if it is not drawn
const FAINT = 0.001;

for (const picture of data.pictures.flatMap((one) => [one, one.together ?? []].flat())) picture.masses = wordsOf(picture.masses);
for (const figure of rankable) figure.draws = wordsOf(figure.draws);

// A group's masses; then the two ends of their intervals; then, for categories, those of all groups together.
const layersOf = ({ masses, layers, size }, group) =>
  range(layers).map((layer) => range(size).map((k) => masses[(layers * group + layer) * size + k] / 65535));
const withEnds = ([masses, lows, highs], k) => `${percent(masses[k])}${lows ? ` (${percent(lows[k])} to ${percent(highs[k])})` : ""}`;

function chanceOfMore({ draws }, first, second) {
  const size = draws.length / everyGroup.length;
  const [own, other] = [first, second].map((group) => draws.subarray(group * size, (group + 1) * size));
  const chance = own.reduce((sum, x) => sum + other.filter((y) => y < x).length, 0) / size ** 2;
  return chance > 0.99 ? "over 99%" : chance < 0.01 ? "under 1%" : `${Math.round(100 * chance)}%`;
}

// Lines of chances, with a strip for each group. `place` finds a line among a group's masses.
function linesOfChances(lines, series, together) {
  const most = Math.max(...lines.flatMap((line) => [together(line) ?? 0, ...series.map((one) => one.layers[2][line.place(one)] ?? 0)]));
  const each = (line, one, index) => {
    const k = line.place(one);
    if (k < 0) return html("div", {}, html("span", {}), html("small", {}, `not among the likeliest of ${one.name}`), html("span", {}));
    const [mass, low, high] = one.layers.map((layer) => layer[k]);
    const all = together(line) === undefined ? "" : `\nAll groups together: ${percent(together(line))}`;
    const parts = [html("span", {}, index ? "" : line.label), strip(mass, low, high, [0, most], one.colour, together(line)), html("span", { class: one.colour }, percent(mass))];
    return html("div", { "data-tip": `${one.name}, ${line.label}: ${withEnds(one.layers, k)}${all}` }, ...parts);
  };
  return html("div", { class: "lines" }, ...lines.flatMap((line) => series.map((one, index) => each(line, one, index))));
}

function chartOfCategories(picture, series) {
  const own = picture.codes[state.chosen];
  const lines = own.map((code, k) => ({ label: picture.labels[code], k, place: (one) => picture.codes[one.group].indexOf(code) }));
  const rest = 1 - series[0].layers[0].reduce((a, b) => a + b);
  return [linesOfChances(lines, series, ({ k }) => series[0].layers[3][k]), html("p", { class: "note" }, rest > BEYOND ? `All other categories: ${percent(rest)}.` : "")];
}

// The bins of one law, without the mass at zero and without empty ends.
function binsOf(axis, one) {
  const [start, width] = [axis.start, axis.width].map((each) => each[one.group] ?? each[0]);
  const layers = one.layers.map((layer) => layer.slice(+axis.zero));
  const least = FAINT * Math.max(...layers[0]);
  const used = range(layers[0].length).slice(0, layers[0].findLastIndex((mass) => mass >= least) + 1);
  const xs = used.map((k) => start + (k + 0.5) * width);
  const heights = layers.map((layer) => used.map((k) => layer[k] / width));
  return { ...one, layers, start, width, xs, heights, end: start + used.length * width };
}

function chartOfNumbers(picture, series) {
  const all = { name: "All groups together", colour: "together", group: 0, layers: layersOf(picture.together, 0) };
  const [pool, drawn] = [binsOf(picture.together, all), series.map((one) => binsOf(picture, one))];
  const { step } = picture;
  if (picture.start.length === 1 && picture.width[0] === step && picture.size <= 10) {
    const lines = range(picture.size).map((k) => ({ x: picture.start[0] + (k + 0.5) * step, place: () => k }));
    const together = ({ x }) => pool.layers[0][Math.floor((x - pool.start) / pool.width)];
    return [linesOfChances(lines.map((line) => ({ ...line, label: number(line.x, step / 10) })), series, together)];
  }
  const span = [Math.min(...drawn.map((one) => one.start)), Math.max(...drawn.map((one) => one.end))];
  const margin = (span[1] - span[0]) / 2;
  const near = pool.xs.flatMap((x, k) => (x > span[0] - margin && x < span[1] + margin ? [k] : []));
  const [xs, heights] = [near.map((k) => pool.xs[k]), near.map((k) => pool.heights[0][k])];
  const across = [Math.min(span[0], ...xs), Math.max(span[1], ...xs)];
  const top = Math.max(...heights, ...drawn.flatMap((one, index) => one.heights[index ? 0 : 2]));
  const roomy = across.every((x) => number(x, (across[1] - across[0]) / 10).length <= 6);
  const hasZeros = picture.zero && series.some((one) => one.layers[0][0] > FAINT);
  const xName = picture.name + (hasZeros ? ", where it is not zero" : "");
  const chart = new Chart(across, [0, top], data.pictures.length > 1 ? 120 : 190, { name: `The distribution of ${picture.name}`, xName, xTicks: ticks(...across, roomy ? 7 : 4) });
  chart.band(drawn[0].xs, drawn[0].heights[1], drawn[0].heights[2], "chosen");
  if (near.length > 1) chart.path(xs, heights, "line together");
  for (const one of drawn.toReversed()) {
    chart.path(one.xs, one.heights[0], `line ${one.colour}`);
    if (one.width === step || one.xs.length < 2) chart.dots(one.xs, one.heights[0], one.colour);
  }
  const spots = drawn.flatMap((one) => one.xs).sort((a, b) => a - b);
  chart.tips(spots, (spot) => drawn.flatMap((one) => binInWords(one, spots[spot], step)).join("\n"));

  const beyond = 1 - series[0].layers[0].reduce((a, b) => a + b);
  const remarks = [
    near.length > 1 ? "" : `All groups together lie off this chart, from ${amount(pool.start)} to ${amount(pool.end)}. `,
    beyond > BEYOND ? `${percent(beyond)} of its values lie beyond its line.` : "",
  ];
  const zero = [{ label: "exactly zero", place: () => 0 }];
  const zeros = hasZeros ? [linesOfChances(zero, series, () => (picture.together.zero ? all.layers[0][0] : undefined))] : [];
  return [...zeros, chart.node, html("p", { class: "note" }, ...remarks)];
}

function binInWords({ name, layers, start, width, xs }, x, step) {
  const k = Math.floor((x - start) / width);
  const [from, to] = [start + k * width + step / 2, start + (k + 1) * width - step / 2].map((end) => number(end, step ? step / 10 : width / 10));
  return k >= 0 && k < xs.length ? [`${name}, ${from === to ? from : `${from} to ${to}`}: ${withEnds(layers, k)}`] : [];
}

function rowsNeeded(group) {
  const [more, target] = [data.needed.rows[group], `${100 * data.needed.target}%`];
  const aim = `for an error under ${target}, which is the share of its distribution that the estimate misplaces`;
  if (more <= 0) return more ? `No practical number of ${data.unit}s is enough ${aim}.` : `It has enough ${data.unit}s ${aim}.`;
  return `It needs about ${count(more)} more${data.needed.extrapolated[group] ? " (an extrapolation)" : ""} ${aim}.`;
}

function comparison(other) {
  const { figure, chosen } = state;
  const drop = html("button", { class: "action", onclick: () => change({ kept: state.kept.filter((group) => group !== other) }) }, "Remove");
  const chance = html("b", { class: "chance" }, chanceOfMore(figure, chosen, other));
  const name = html("b", { class: colourOf(other) }, data.names[other]);
  return html("li", {}, `The chance that its true ${figure.title} exceeds that of `, name, ` (${valueOf(figure, other)}) is `, chance, ". ", drop);
}

function showChosen() {
  const { chosen, figure } = state;
  const [rank, best, worst] = figure.ranks.map((each) => count(each[chosen]));
  write("#chosen .finding", data.names[chosen]);
  write("#rank", `Rank ${rank} of ${count(data.totals.groups)} by ${figure.title}, counting from the highest; it could truly be ${best} to ${worst}.`);
  write("#needed", `It has ${counted(data.rows[chosen], data.unit)}. ${rowsNeeded(chosen)}`);
  write("#how", unusual.has(chosen) ? `Unusual: ${unusual.get(chosen)}.` : "");
  const line = (each) => html("tr", { "data-figure": each.name }, html("th", {}, each.title), html("td", {}, valueOf(each, chosen)), html("td", {}, intervalOf(each, chosen)));
  write("#chosen tbody", ...shownFigures().map(line));
  const pictures = data.pictures.flatMap((picture) => {
    const series = charted().map((group) => ({ group, name: data.names[group], colour: colourOf(group), layers: layersOf(picture, group) }));
    return (picture.labels ? chartOfCategories : chartOfNumbers)(picture, series);
  });
  write("#pictures", ...pictures);
  write("#comparisons", ...charted().slice(1).map(comparison));
  write("#keep", state.kept.includes(chosen) ? "Kept: now pick another group" : "Keep to compare");
  find("#link").href = address();
}

find("#keep").onclick = toggleKept;
panels.push(showChosen);
