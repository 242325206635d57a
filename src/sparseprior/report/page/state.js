// What the reader has picked. Every panel follows it, and so does the page's address.

const MOST_KEPT = 3;
const rankable = data.figures.filter((figure) => figure.ranks);
const unusual = new Map(data.unusual.groups.map((group, k) => [group, data.unusual.how[k]]));
const state = { figure: data.figures[data.lead], chosen: null, kept: [], listed: everyGroup };
const panels = [];

const charted = () => [state.chosen, ...state.kept.filter((group) => group !== state.chosen)];
const colourOf = (group) => (group === state.chosen ? "chosen" : `kept${state.kept.indexOf(group)}`);
const byRank = () => everyGroup.toSorted((a, b) => state.figure.ranks[0][a] - state.figure.ranks[0][b]);

function address() {
  const named = state.kept.map((group) => ["with", data.names[group]]);
  return `#${new URLSearchParams([["group", data.names[state.chosen]], ...named, ["figure", state.figure.name]])}`;
}

function change(changes) {
  Object.assign(state, changes);
  history.replaceState(null, "", address());
  for (const show of panels) show();
}

function visit(changes) {
  change(changes);
  find("#chosen").scrollIntoView({ block: "nearest" });
}

function toggleKept() {
  const others = charted().slice(1);
  change({ kept: state.kept.includes(state.chosen) ? others : [...others, state.chosen].slice(-MOST_KEPT) });
}

function linkTo(group) {
  const onclick = (event) => {
    event.preventDefault();
    visit({ chosen: group });
  };
  return html("a", { class: "name", href: `#${new URLSearchParams({ group: data.names[group] })}`, onclick }, data.names[group]);
}

function start() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const groups = (key) => asked.getAll(key).map((name) => data.names.indexOf(name)).filter((group) => group >= 0);
  state.figure = rankable.find(({ name }) => name === asked.get("figure")) ?? state.figure;
  state.kept = groups("with").slice(0, MOST_KEPT);
  state.chosen = groups("group")[0] ?? byRank()[0];
  for (const show of panels) show();
  if (groups("group").length) find("#chosen").scrollIntoView({ block: "nearest" });
}
addEventListener("hashchange", start);
