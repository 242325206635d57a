// How far the estimates can be trusted: the backtest, and what more rows would buy.

const METHODS = {
  sparseprior: "These estimates",
  pool: "One distribution for all groups",
  alone: "Each group's own rows alone",
  "no features": "These estimates, without the features",
};
const METRICS = {
  log_score: "log score (higher is better)",
  quantile_loss: "quantile loss (lower is better)",
  coverage: "share inside the 90% range",
  mean_error: "error of the mean",
  tail_error: "error of the tail",
};

function showBacktest({ helps, finding, remarks, setting, measure, rows, scores, gains }) {
  const answer = helps ? "Yes" : finding.includes("inconclusive") ? "Too early to say" : "No";
  write("#backtest .finding", `${answer}. ${finding}`);
  write("#backtest .note", `Each estimate pools: it borrows from the other groups. To test that, some rows were hidden and then predicted. The line shows how far a group alone is behind or ahead, by ${measure}, a score of those predictions. `, remarks.join(" "));
  const xs = gains.map(([size]) => Math.log(size));
  const shifted = (errors) => gains.map(([, gain, error]) => errors * error - gain);
  const [bottom, highest] = [Math.min(0, ...shifted(-2)), Math.max(0, ...shifted(2))];
  const [top, span] = [Math.max(highest, -bottom / 6), [xs[0] - 0.15, xs.at(-1) + 0.15]];
  const label = measure === "log score" ? number : percentTick;
  const chart = new Chart(span, [bottom, top], 160, {
    name: "The backtest",
    xTicks: gains.map(([size], k) => [xs[k], xs[k] - xs[k - 1] < 0.3 ? "" : count(size)]),
    yTicks: ticks(bottom, top, 4, label),
    xName: `${data.unit}s given to a group alone`,
  });
  chart.band(xs, shifted(-2), shifted(2), "plain");
  chart.path(span, [0, 0], "line together");
  chart.path(xs, shifted(0), "line plain");
  chart.dots(xs, shifted(0), "plain");
  chart.text(chart.x(span[0]) + 2, chart.y(0) - 6, `with pooling, from ${counted(rows, data.unit)}`, "start");
  chart.tips(xs, (k) => `Alone with ${counted(gains[k][0], data.unit)}: ${label(Math.abs(gains[k][1]), 0.001)} ${gains[k][1] > 0 ? "behind" : "ahead"}`);
  write("#backtest figure", chart.node);
  showScores(scores, setting);
}

function showScores(scores, setting) {
  const cell = ([metric, [value, error]]) => {
    const parts = [value, error].map((x) => number(x, Math.max(error / 10, Math.abs(value) / 1e5), true));
    return html("td", { "data-title": METRICS[metric] }, html("span", {}, parts.join(" ± ")));
  };
  find("#scores").hidden = false;
  write("#scores thead tr", ...["method", ...Object.keys(scores.alone).map((key) => METRICS[key])].map((title) => html("th", {}, title)));
  write("#scores tbody", ...Object.entries(scores).map(([method, marks]) => html("tr", {}, html("th", {}, METHODS[method]), ...Object.entries(marks).map(cell))));
  write("#scores .note", `${setting} The log score rewards giving the hidden rows a high chance, and the quantile loss measures how far percentiles miss. After each ± is a standard error.`);
}

function showCurve({ rows, errors, checked }) {
  const at = (k) => `${percent(errors[k])} with ${count(rows[k])}${rows[k] > checked ? " (extrapolated)" : ""}`;
  const now = Math.min(rows.findLastIndex((size) => size <= data.medianRows), rows.length - 3);
  write("#curve .finding", `The error is ${at(now).replace(/(with [\d,]+)/, `$1 ${data.unit}s`)}, and ${at(now + 2)}.`);
  const [xs, top] = [rows.map(Math.log1p), Math.max(...errors) * 1.05];
  const chart = new Chart([0, xs.at(-1)], [0, top], 160, {
    name: "The error by the size of a group",
    xTicks: [0, 3, 10, 30, 100, 300, 1000].map((size) => [Math.log1p(size), count(size)]),
    yTicks: ticks(0, top, 5, percentTick),
    xName: `${data.unit}s in a group`,
  });
  const sure = rows.filter((size) => size <= checked).length;
  chart.path(xs.slice(0, sure), errors, "line plain");
  chart.path(xs.slice(sure - 1), errors.slice(sure - 1), "line plain dotted");
  chart.tips(xs, at);
  write("#curve figure", chart.node);
}

if (data.backtest) showBacktest(data.backtest);
showCurve(data.curve);
