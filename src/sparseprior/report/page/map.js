// The ways in which the groups differ, and their map. With one way only, up is the number of rows.

const canvas = find("canvas");
const hasTwoWays = data.directions.length > 1;
const places = [data.map[0], hasTwoWays ? data.map[1] : data.rows.map(Math.log1p)].map((values) => {
  const sorted = values.toSorted((a, b) => a - b);
  const strays = Math.floor(values.length / 200);
  const [low, high] = [sorted[strays], sorted.at(-1 - strays)];
  return values.map((value) => (high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5));
});

function locator() {
  const { clientWidth, clientHeight } = canvas;
  return (group) => [8 + places[0][group] * (clientWidth - 16), 8 + (1 - places[1][group]) * (clientHeight - 16)];
}

function drawMap() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [pen, locate] = [canvas.getContext("2d"), locator()];
  const colour = (name) => getComputedStyle(find(`#palette .${name}`)).color;
  const [plain, marked] = ["plain", "unusual"].map(colour);
  const size = Math.min(14 / state.listed.length ** 0.25, 4);
  const circle = (group, radius) => {
    pen.beginPath();
    pen.arc(...locate(group), radius, 0, 2 * Math.PI);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  for (const group of state.listed.toSorted((a, b) => unusual.has(a) - unusual.has(b))) {
    [pen.fillStyle, pen.globalAlpha] = unusual.has(group) ? [marked, 0.85] : [plain, 0.1 + size / 9];
    circle(group, size);
    pen.fill();
  }
  for (const group of charted()) {
    Object.assign(pen, { strokeStyle: colour(colourOf(group)), globalAlpha: 1, lineWidth: 2.5 });
    circle(group, 6.5);
    pen.stroke();
  }
}

function nearest({ offsetX, offsetY }) {
  const distances = state.listed.map(locator()).map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
  return state.listed[distances.indexOf(Math.min(...distances))] ?? state.chosen;
}

function wayInWords({ share, groups, words }) {
  const compare = html("button", { class: "action", onclick: () => visit({ chosen: groups[1], kept: [groups[0]] }) }, "Compare them");
  return html("li", {}, `Some are ${words[0]}, like `, linkTo(groups[0]), `, and some ${words[1]}, like `, linkTo(groups[1]), `. This is ${Math.round(100 * share)}% of the differences. `, compare);
}

function showWays() {
  const [across, up] = data.directions.map(({ words }) => words);
  find("#ways").hidden = false;
  write("#ways .finding", `Mostly, from ${across[0]} to ${across[1]}.`);
  write("#ways ol", ...data.directions.map(wayInWords));
  if (data.dimension) {
    const [k, low, high] = data.dimension.map((x) => x.toFixed(1));
    write("#dimension", `In all, about ${k} numbers (${low} to ${high}) tell one group from another: their sparse dimension. The fewer, the further a few rows go.`);
  }
  write("#axes", `To the right: ${across[1]}. Up: ${hasTwoWays ? up[1] : `more ${data.unit}s`}.`);
  canvas.onpointermove = canvas.onpointerdown = (event) => {
    const group = nearest(event);
    canvas.dataset.tip = `${data.names[group]}\n${capital(state.figure.title)}: ${valueOf(state.figure, group)}`;
  };
  canvas.onclick = (event) => visit({ chosen: nearest(event) });
  new ResizeObserver(drawMap).observe(canvas);
  panels.push(drawMap);
}

if (doDiffer && data.directions.length) showWays();
