// What the page leads with: whether the groups differ, which stand out, and what the features do.

const MOST_NAMED = 5;

// One answer for the whole page. An interval clear of the middle group is evidence, as the backtest is.
const doDiffer =
  Boolean(data.backtest?.differ) ||
  rankable.some(({ apart }) => apart[0] + apart[1] > (data.totals.groups * (1 - data.level)) / 2) ||
  data.unusual.count > 1 + 3 * data.unusual.limit * data.totals.groups;

function showTotals() {
  const { groups, rows, columns } = data.totals;
  const middle = counted(Math.round(data.medianRows), data.unit);
  write("#totals", `${counted(rows, data.unit)} in ${counted(groups, "group")}; the middle group has ${middle}.`);
  const notices = [...data.caveats];
  if (everyGroup.length < groups) {
    notices.push(`This page lists ${count(everyGroup.length)} of the groups: the most extreme, the most unusual, and a random sample of the rest.`);
  }
  if (columns > data.pictures.length) notices.push(`Shown are the ${data.pictures.length} columns in which the groups differ most.`);
  Object.assign(find("#notice"), { hidden: !notices.length, textContent: notices.join(" ") });
  write("#figure", ...rankable.map(({ title }) => html("option", {}, title)));
  find("#figure").onchange = ({ target }) => change({ figure: rankable[target.selectedIndex] });
  for (const node of document.querySelectorAll(".level")) node.textContent = LEVEL;
}

const entry = (group, words) => html("li", {}, linkTo(group), html("span", {}, ...words));

function showLead() {
  const { figure } = state;
  const [low, middle, high] = figure.typical.map((value) => written(figure, value));
  const [below, above] = figure.apart;
  const most = low === high ? `is ${middle} in most groups` : `runs from ${low} to ${high} in eight groups out of ten`;
  find("#figure").selectedIndex = rankable.indexOf(figure);
  write("#lead .finding", doDiffer ? `Yes. The ${figure.title} ${most}.` : `Not clearly. The ${figure.title} is about ${middle}, and the gaps between groups could be chance.`);
  write("#apart", `Of ${counted(data.totals.groups, "group")}, ${count(above)} are clearly above the middle one (${middle}) and ${count(below)} clearly below.`);
  const figures = (group) => entry(group, [html("b", {}, valueOf(figure, group)), " ", html("small", {}, intervalOf(figure, group))]);
  const [ranked, few] = [byRank(), Math.min(MOST_NAMED, Math.ceil(everyGroup.length / 2))];
  write("#highest ol", ...ranked.slice(0, few).map(figures));
  write("#lowest ol", ...ranked.slice(-few).reverse().map(figures));
}

function showUnusual() {
  const { count: found, limit, rowsJudged } = data.unusual;
  const expected = limit * data.totals.groups;
  const given = data.effects ? ", given their features" : "";
  write("#unusual ol", ...[...unusual].slice(0, MOST_NAMED).map(([group, how]) => entry(group, [how])));
  write(
    "#unusual .note",
    `${found ? counted(found, "group") : "No group"} ${found > 1 ? "have" : "has"} rows that under 1 in ${1 / limit} ordinary groups would show${given}. `,
    found ? `Chance alone would give ${expected < 1 ? "fewer than one" : `about ${count(Math.round(expected))}`}. The furthest from the rest come first.` : "",
    rowsJudged ? ` Each is judged on up to ${rowsJudged} rows.` : "",
  );
}

function showEffect({ name, values, category, effects, ends }) {
  const [lows, highs] = ends ?? [effects, effects];
  const span = [Math.min(0, ...lows), Math.max(0, ...highs)];
  const inPoints = category !== null || rankable[0].title === "rate";
  const signed = (x) => `${x > 0 ? "+" : ""}${amount(inPoints ? 100 * x : x, (inPoints ? 100 : 1) * (span[1] - span[0]) / 5)}`;
  const label = (k) => (typeof values[k] === "string" ? values[k] : number(values[k], Math.abs(values[k]) / 1000));
  const tip = (k) => `${label(k)}: ${signed(effects[k])}${ends ? ` (${signed(lows[k])} to ${signed(highs[k])})` : ""}`;
  const [least, most] = [Math.min, Math.max].map((pick) => effects.indexOf(pick(...effects)));
  const of = category === null ? (inPoints ? ", in percentage points" : "") : `, in points of the share of ${category}`;
  const caption = html("figcaption", {}, html("b", {}, name), `: from ${signed(effects[least])} at ${label(least)} to ${signed(effects[most])} at ${label(most)}${of}`);
  if (typeof values[0] === "string") {
    const order = range(values.length).sort((a, b) => effects[b] - effects[a]);
    const lines = order.map((k) => html("div", { "data-tip": tip(k) }, html("span", {}, values[k]), strip(effects[k], lows[k], highs[k], span, "plain", 0), html("span", {}, signed(effects[k]))));
    return html("figure", {}, caption, html("div", { class: "lines" }, ...lines));
  }
  const across = [values[0], values.at(-1)];
  const chart = new Chart(across, span, 170, { name, xName: name, xTicks: ticks(...across, 5), yTicks: ticks(...span, 5, inPoints ? (y, gap) => number(100 * y, 100 * gap) : number) });
  chart.path(across, [0, 0], "line together");
  chart.band(values, lows, highs, "plain");
  chart.path(values, effects, "line plain");
  chart.tips(values, tip);
  return html("figure", {}, caption, chart.node);
}

function showEffects({ used, unused }) {
  find("#effects").hidden = false;
  const none = unused.length ? ` No effect was found of ${unused.join(", ")}.` : "";
  write("#effects .finding", used.length ? `Yes, ${used[0].name} most of all.${none}` : `No.${none}`);
  write("#effects .row", ...used.map(showEffect));
}

showTotals();
showUnusual();
if (data.effects) showEffects(data.effects);
let leadFigure;
panels.push(() => leadFigure !== state.figure && showLead((leadFigure = state.figure)));
