// One weight's step. Python wrote the formulas with gaps, and these are filled with today's numbers.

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

function chainOf(trainer, { row, place }) {
  const { model, settings, weights, X } = trainer;
  const { network, formulas } = model;
  const batch = trainer.batchOf(row);
  const [own, whole] = [trainer.meanGradient(place, [row]), trainer.meanGradient(place, batch)];
  const tables = {
    weights,
    results: trainer.program("inspect").results(X[row], data.D[row]),
    changes: { [place]: -data.sign * own },
  };

  const number = (x, isFactor, digits) => `<data value="${x}">${isFactor && x < 0 ? `(${shown(x)})` : shown(x, digits)}</data>`;
  const line = (rule, working, result, kind = "") =>
    `<p class="step ${kind}">${rule}<span>${working}</span> = <strong>${result}</strong></p>`;
  const filled = (step) => step.replace(/‹(\w+) (\d+)( factor)?›/g, (_, table, i, isFactor) => number(tables[table][i], isFactor));
  const lines = (steps, kind) => steps.map((step) => line(...filled(step).split("\n"), kind)).join("");
  const hint = (text) => `<p class="hint">${text}</p>`;
  const told = (slots, way) => lines(slots.slice(-MOST_UNITS_TOLD).flatMap((slot) => formulas.units[slot][way]), way)
    + (slots.length > MOST_UNITS_TOLD ? hint(`${slots.length - MOST_UNITS_TOLD} more units are left out.`) : "");

  const uses = network.links.filter((link) => link.place === place);
  const units = [...new Set(uses.map(({ to }) => to))];
  const sources = [...new Set(uses.map(({ from }) => from))].filter((slot) => network.names[slot] && !units.includes(slot));
  const inputs = sources.filter((slot) => slot < X[row].length).slice(0, MOST_UNITS_TOLD);
  const gathered = fedBy(network, units);
  const [symbol] = network.symbols[place];
  const ofBatch = network.ofBatch === network.ofPattern ? `mean ${network.ofBatch}` : network.ofBatch;
  const change = (batch.length > 1 ? ofBatch : network.ofPattern).replace("‹w›", symbol);
  const [plus, ofWhole] = [data.sign > 0 ? "+" : "−", -data.sign * whole];
  const isInOrder = batch.every((each, i) => each === batch[0] + i);
  const members = isInOrder ? `patterns ${batch[0] + 1} to ${batch.at(-1) + 1}` : `${batch.length} shuffled patterns`;
  const mean = batch.length > 1 ? line(change, `${change.startsWith("mean") ? "" : ", the mean"} over ${members}`, number(ofWhole)) : "";
  const named = (slot) => (model.columns ? element("span", {}, ` [${model.columns[slot]}]`).outerHTML : "");
  const given = inputs.map((slot) => `${formulas.inputs[slot]}&nbsp;=&nbsp;${number(X[row][slot])}${named(slot)}`);
  const forward = `<p class="step">${given.join(", ")}</p>
    ${told(sources.filter((slot) => slot >= network.firstUnit), "forward")}${told(units, "forward")}`;
  const chances = formulas.error.slice(0, -1);
  // What is long is folded away, so that the weight's own δ stays near.
  const folded = (id, count, summary, html) => (count > 2 ? `<details id="${id}"><summary>${summary}</summary>${html}</details>` : html);
  return `<h3>Forward</h3>
    ${folded("users", units.length, `The ${units.length} units that share it`, forward)}
    ${folded("chances", chances.length, `The ${chances.length} probabilities`, lines(chances, "error"))}
    ${lines(formulas.error.slice(-1), "error")}
    <h3>Backward</h3>
    ${folded("gathered", gathered.length, `The ${data.signal} of the ${gathered.length} units after it`, told(gathered, "back"))}
    ${told(units.reverse(), "back")}
    ${model.conventions.map(hint).join("")}
    <div id="outcome"><h3>The step</h3>
    ${lines([formulas.changes[place]], "change")}
    ${mean}${model.frozen.includes(place) ? hint("This weight stays, since the model’s parameters() leaves it out.") : line(
      `${symbol} ← ${symbol} ${plus} ${data.rate} · ${change}`,
      ` = ${number(weights[place], false, 6)} ${plus} ${number(settings.lr)} · ${number(ofWhole, true)}`,
      number(trainer.newWeight(weights[place], whole), false, 6),
      "new",
    )}</div>`;
}
