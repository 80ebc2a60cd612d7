// One weight's step: which lines of the sheet lead to it.

const MOST_UNITS_TOLD = 24;

/** Each connection, as the slots at its two ends and the place of its weight. A bias has no `from`. */
function linksOf({ layers }) {
  return layers.flatMap(({ first, sources, places }) =>
    places.flatMap((row, j) => row.map((place, i) => ({ to: first + j, from: sources[i], place }))));
}

/** The units that these feed, and those that they feed in turn, with the outputs first. */
function fedBy(network, slots) {
  const reached = new Set(slots);
  for (const { to, from } of network.links) if (reached.has(from)) reached.add(to);
  return [...reached].filter((slot) => !slots.includes(slot)).sort((a, b) => b - a);
}

const hint = (text) => `<p class="hint">${text}</p>`;

/** What is long is folded away, so that the weight's own δ stays near. */
const folded = (id, count, summary, html) => (count > 2 ? `<details id="${id}"><summary>${summary}</summary>${html}</details>` : html);

/** The weight's change for one pattern and for its batch, and its new value: all as training finds them. */
function outcomeOf(trainer, results, { row, place }) {
  const { model: { formulas, frozen }, settings, weights } = trainer;
  const batch = trainer.batchOf(row);
  const [own, whole] = [trainer.meanGradient(place, [row]), trainer.meanGradient(place, batch)];
  const factor = data.rateInChange ? -settings.lr : -data.sign; // from a gradient to the course's Δw
  const ofPattern = new Lines(trainer, results, { place, change: factor * own, symbol: formulas.ofPattern });
  const ofBatch = batch.length > 1 ? new Lines(trainer, results, { place, change: factor * whole, symbol: formulas.ofBatch }) : ofPattern;
  const isInOrder = batch.every((each, i) => each === batch[0] + i);
  const members = isInOrder ? `patterns ${batch[0] + 1} to ${batch.at(-1) + 1}` : `${batch.length} shuffled patterns`;
  const mean = equation("mean", ofBatch.symbol("change"), `${formulas.saysMean ? "" : ", the mean"} over ${members} `, numeral(factor * whole));
  const update = frozen.includes(place)
    ? hint("This weight stays, since the model’s parameters() leaves it out.")
    : ofBatch.html(formulas.update, "new", { result: trainer.newWeight(weights[place], whole), digits: 6, relation: "←" });
  return ofPattern.html(formulas.changes[place], "change") + (batch.length > 1 ? mean : "") + update;
}

function chainOf(trainer, choice) {
  const { model, X } = trainer;
  const { network, formulas } = model;
  const results = trainer.program("inspect").results(X[choice.row], data.D[choice.row]);
  const sheet = new Lines(trainer, results, {});
  const lines = (list, kind) => list.map((line) => sheet.html(line, kind)).join("");
  const told = (slots, way) => lines(slots.slice(-MOST_UNITS_TOLD).flatMap((slot) => formulas.units[slot][way]), way)
    + (slots.length > MOST_UNITS_TOLD ? hint(`${slots.length - MOST_UNITS_TOLD} more units are left out.`) : "");

  const uses = network.links.filter((link) => link.place === choice.place);
  const units = [...new Set(uses.map(({ to }) => to))];
  const sources = [...new Set(uses.map(({ from }) => from))].filter((slot) => network.names[slot] && !units.includes(slot));
  const inputs = sources.filter((slot) => slot < formulas.inputs.length).slice(0, MOST_UNITS_TOLD);
  const gathered = fedBy(network, units);
  const named = (slot) => (model.columns ? element("span", {}, ` [${model.columns[slot]}]`).outerHTML : "");
  const given = inputs.map((slot) => sheet.given(formulas.inputs[slot]) + named(slot));
  const forward = `<p class="step">${given.join(", ")}</p>
    ${told(sources.filter((slot) => slot >= network.firstUnit), "forward")}${told(units, "forward")}`;
  const { probabilities } = formulas;
  return `<h3>Forward</h3>
    ${folded("users", units.length, `The ${units.length} units that share it`, forward)}
    ${folded("probabilities", probabilities.length, `The ${probabilities.length} probabilities`, lines(probabilities, "error"))}
    ${sheet.html(sheet.plainest(formulas.error), "error")}
    <h3>Backward</h3>
    ${folded("gathered", gathered.length, `The ${data.signal} of the ${gathered.length} units after it`, told(gathered, "back"))}
    ${told(units.reverse(), "back")}
    ${model.conventions.map(hint).join("")}
    <div id="outcome"><h3>The step</h3>${outcomeOf(trainer, results, choice)}</div>`;
}
