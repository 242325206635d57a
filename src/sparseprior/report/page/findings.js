// What holds for the table as a whole.

function showTotals() {
  const { groups, rows } = data.totals;
  find("#totals").textContent =
    `${counted(rows, "row")} in ${counted(groups, "group")}. A typical group has ${counted(Math.round(data.medianRows), "row")}.`;
  find("#cap").hidden = data.names.length === groups;
  find("#cap").textContent =
    `To stay quick, this page shows a random ${count(data.names.length)} of the ${count(groups)} groups. The summary table has them all.`;
}

function showBacktest({ verdict, setting, measure, rows, scores, gains }) {
  find("#backtest .finding").textContent = verdict;
  find("#backtest .note").textContent =
    `How far a group alone is behind us or ahead, by ${measure} on held-out rows, give or take two standard errors.`;
  const xs = gains.map(([size]) => Math.log(size));
  const shifted = (errors) => gains.map(([, gain, error]) => errors * error - gain);
  const [bottom, highest] = [Math.min(0, ...shifted(-2)), Math.max(0, ...shifted(2))];
  const top = Math.max(highest, -bottom / 6);
  const span = [xs[0] - 0.15, xs.at(-1) + 0.15];
  const chart = new Chart(span, [bottom, top], 180, {
    xTicks: gains.map(([size], k) => [xs[k], xs[k] - xs[k - 1] < 0.3 ? "" : count(size)]),
    yTicks: ticks(bottom, top, 4, measure === "log score" ? number : (y) => `${number(100 * y, 0.1)}%`),
    xName: "rows given to a group alone",
  });
  chart.band(xs, shifted(-2), shifted(2), "high");
  chart.path(span, [0, 0], "line");
  chart.path(xs, shifted(0), "line high");
  chart.dots(xs, shifted(0), "high");
  chart.text(chart.x(span[0]) + 2, chart.y(0) - 6, `sparseprior, with ${counted(rows, "row")}`, "start", "solid");
  chart.text(WIDTH, chart.y(bottom) - 8, "a group alone", "end", "solid high");
  find("#backtest figure").append(chart.node);
  showScores(scores, setting);
}

function showScores(scores, setting) {
  const methods = { sparseprior: "sparseprior", pool: "The pool: one distribution for all", alone: "Each group alone", "no features": "sparseprior, without the features" };
  const metrics = {
    log_score: "log score (higher is better)",
    quantile_loss: "quantile loss (lower is better)",
    coverage: "share inside the 90% range",
    mean_error: "error of the mean",
    tail_error: "error of the tail",
  };
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  const written = ([value, error]) =>
    [value, error].map((x) => number(x, Math.max(error / 10, Math.abs(value) / 1e5), true)).join(" ± ");
  find("#scores").hidden = false;
  find("#scores thead").append(line("th", ["method", ...Object.keys(scores.alone).map((key) => metrics[key])]));
  for (const [method, marks] of Object.entries(scores)) {
    find("#scores tbody").append(line("td", [methods[method], ...Object.values(marks).map(written)]));
  }
  find("#scores .note").textContent = `${setting} After each ± is a standard error.`;
}

function showCurve({ rows, errors, checked }) {
  const error = (size) => percent(errors[rows.indexOf(size)]);
  find("#curve .finding").textContent = `${error(0)} error with no rows, ${error(64)} with 64.`;
  const xs = rows.map(Math.log1p);
  const top = errors[0] * 1.05;
  const chart = new Chart([0, xs.at(-1)], [0, top], 180, {
    xTicks: [0, 3, 10, 30, 100, 300, 1000].map((size) => [Math.log1p(size), count(size)]),
    yTicks: ticks(0, top, 5, percent),
    xName: "rows in a group",
  });
  const sure = rows.filter((size) => size <= checked).length;
  chart.band(xs, xs.map(() => 0), errors, "");
  chart.path(xs.slice(0, sure), errors, "line");
  chart.path(xs.slice(sure - 1), errors.slice(sure - 1), "line dashed");
  find("#curve figure").append(chart.node);
}

// The groups at the two ends of a direction, in words.
function contrast({ labels, low, high }) {
  if (labels) {
    const gaps = high.map((mass, k) => mass - low[k]);
    return [Math.min, Math.max].map((pick) => `more “${clipped(labels[gaps.indexOf(pick(...gaps))], 24)}”`);
  }
  const [first, second] = [low, high].map((masses) => {
    const mean = (of) => masses.reduce((sum, mass, k) => sum + mass * of(k), 0) / masses.reduce((a, b) => a + b);
    const centre = mean((k) => k);
    return { centre, spread: Math.sqrt(mean((k) => (k - centre) ** 2)) };
  });
  const shift = (second.centre - first.centre) / ((first.spread + second.spread) / 2);
  const stretch = Math.log(second.spread / first.spread);
  return [-1, 1].map((side) => {
    const words = [];
    if (Math.abs(shift) > 0.3) words.push(side * shift > 0 ? "higher" : "lower");
    if (Math.abs(stretch) > 0.2) words.push(side * stretch > 0 ? "wider" : "tighter");
    return words.join(" and ") || (side * (Math.max(...high) - Math.max(...low)) > 0 ? "more peaked" : "flatter");
  });
}

function showDirection(direction, index) {
  const { low, high, size, share } = direction;
  const chart = chartOfBins(direction, 0, Math.max(...low, ...high), 118);
  const [xs, floor] = [range(size), low.map(() => 0)];
  for (const [masses, colour, side] of [[low, "low", -1], [high, "high", 1]]) {
    if (isBars(direction)) {
      chart.bars(xs.map((x) => x + 0.2 * side), floor, masses, 0.18, `solid ${colour}`);
    } else {
      chart.band(xs, floor, masses, colour);
      chart.path(xs, masses, `line ${colour}`);
    }
  }
  const [from, to] = contrast(direction);
  const caption = html(
    "figcaption", {}, html("b", {}, `Direction ${index + 1}`), ` (${percent(share)}): `,
    html("span", { class: "low" }, from), " to ", html("span", { class: "high" }, to),
  );
  const moves = (direction.moves ?? []).map(([name, up]) => `${clipped(name, 24)} ${up ? "rises" : "falls"}`);
  const alongside = moves.length > 1 ? [html("p", { class: "note" }, `Along it, ${moves.join(", ")}.`)] : [];
  find("#directions .row").append(html("figure", {}, caption, chart.node, ...alongside));
}

function showDirections() {
  const [k, low, high] = (data.dimension ?? []).map((x) => x.toFixed(1));
  find("#directions .finding").textContent = data.dimension
    ? `In about ${k} ways (${low} to ${high}). That is their sparse dimension.`
    : "The prior has too few members to show a sparse dimension.";
  find("#directions .note").textContent = data.directions.length
    ? "Each picture sets the groups at one end of a direction against those at the other, with its share of all the differences. The fewer the ways, the further a few rows go."
    : "The estimates of these groups are all the same.";
  data.directions.forEach(showDirection);
}

showTotals();
if (data.backtest) showBacktest(data.backtest);
showCurve(data.curve);
showDirections();
