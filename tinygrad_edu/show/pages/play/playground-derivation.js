// This writes one weight's step: the lines that lead to it, and what training does with them.

const MOST_UNITS_WORKED = 24;
const MOST_TERMS = 4; // of a batch's mean. A longer one shows this pattern, and the sum of the rest

const hint = (html) => `<p class="hint">${html}</p>`;
const escaped = (text) => element("span", {}, text).innerHTML;

function section(id, title, html) {
  return `<details id="${id}"><summary>${title}</summary>${html}</details>`;
}

/** Returns the sections with a pattern's forward and backward pass, as far as a weight needs. */
function derivationOf(trainer, wiring, results, place) {
  const { network, formulas, columns, conventions } = trainer.model;
  const writer = new LineWriter(trainer, results, {});
  const lines = (list, kind) => list.map((line) => writer.html(line, kind)).join("");
  const linesOfUnits = (slots, direction) => {
    const worked = slots.slice(-MOST_UNITS_WORKED);
    const html = lines(worked.flatMap((slot) => formulas.units[slot][direction]), direction);
    const leftOut = slots.length - worked.length;
    return leftOut > 0 ? html + hint(`${leftOut} more units are left out.`) : html;
  };
  const given = (slot) => {
    const name = columns ? ` [${escaped(columns[slot])}]` : "";
    return writer.given(formulas.inputs[slot]) + name;
  };

  // The weight leads from its `sources` into its `units`. A shared one has several of each.
  const uses = wiring.usesOf(place);
  const units = [...new Set(uses.map(({ to }) => to))];
  const sources = [...new Set(uses.map(({ from }) => from))].filter((slot) => {
    return slot in network.names && !units.includes(slot);
  });
  const inputs = sources.filter((slot) => slot < formulas.inputs.length);
  const unitsBefore = sources.filter((slot) => slot >= network.firstUnit);
  const unitsAfter = wiring.fedBy(units);

  const givens = `<p class="step">${inputs.slice(0, MOST_UNITS_WORKED).map(given).join(", ")}</p>`;
  const forward = givens + linesOfUnits([...unitsBefore, ...units], "forward");
  const own = units.length > 1 ? `its ${units.length} units` : network.titles[units[0]];
  const sections = [
    section("forward", `Forward to ${own}`, forward),
    section("error", "The error", lines([...formulas.probabilities, formulas.error], "error")),
  ];
  if (unitsAfter.length > 0) {
    const title = `Back through ${counted(unitsAfter.length, "unit")}`;
    sections.push(section("after", title, linesOfUnits(unitsAfter, "back")));
  }
  sections.push(section("back", `Back to ${own}`, linesOfUnits(units.toReversed(), "back")));
  sections.push(section("conventions", "Conventions", conventions.map(hint).join("")));
  return sections.join("");
}

/** Returns the weight's change for a pattern. If that is in the next step, the update follows. */
function outcomeOf(trainer, results, row, place) {
  const { formulas, frozen } = trainer.model;
  const next = trainer.previewStep();
  const fault = trainer.fault ?? next.fault;
  if (fault) return `<h3>There is no next step</h3>${hint(`It fails, as ${FAULTS[fault]}.`)}`;

  const factor = data.rateInChange ? -trainer.settings.lr : -data.sign; // from a gradient to Δw
  const changeFor = (each) => factor * trainer.gradient(place, each);
  const linesWith = (change, symbol) => new LineWriter(trainer, results, { place, change, symbol });
  const ofPattern = linesWith(changeFor(row), formulas.ofPattern);
  const change = ofPattern.html(formulas.changes[place], "change");

  if (!next.rows.includes(row)) {
    return `<h3>Pattern ${row + 1} is not in the next step</h3>${change}
      ${hint("That holds for today’s weights, which will move before its turn.")}`;
  }

  let ofStep = ofPattern;
  let mean = "";
  if (next.rows.length > 1) {
    ofStep = linesWith(factor * next.gradients[place], formulas.ofBatch);
    mean = meanLine(ofStep, next.rows, row, changeFor);
  }
  const options = { result: next.weights[place], digits: 6, relation: "←" };
  const update = frozen.includes(place)
    ? hint("This weight stays, since the model’s parameters() leaves it out.")
    : ofStep.html(formulas.update, "new", options);
  return `<h3>${titleOfStep(next.rows, trainer.inBatch)}</h3>${change}${mean}${update}`;
}

/** Returns the heading for a batch of these rows, of which `alreadyMet` have been trained on. */
function titleOfStep(rows, alreadyMet) {
  const [first] = rows;
  if (rows.length === 1) return `The next step, on pattern ${first + 1}`;
  const waiting = counted(rows.length - alreadyMet, alreadyMet > 0 ? "more pattern" : "pattern");
  const isInOrder = rows.every((row, i) => row === first + i);
  if (!isInOrder) return `The next step, after ${waiting}`;
  return `The next step, after ${waiting} (#${first + 1}–${first + rows.length})`;
}

/** Returns the line in which a batch's change is the mean of those of its patterns. */
function meanLine(writer, rows, row, changeFor) {
  const mean = writer.number("change");
  const isShort = rows.length <= MOST_TERMS;
  const own = changeFor(row);
  const terms = isShort ? rows.map(changeFor) : [own, mean * rows.length - own];
  const program = { run: (operands) => sumOf(operands) / rows.length };
  const digits = digitsFor(program, terms, mean, 4);
  const signedTerms = terms.map((term, i) => {
    const number = numeral(term, digits ?? 4);
    if (i === 0) return withSign("=", `<math>${tight("(")}${number}</math>`);
    return withSign("+", `<math>${term < 0 ? bracketed(number) : number}</math>`);
  });
  const divided = `<math>${tight(")")}${tight("/")}${numeral(rows.length, 9)}</math>`;
  const working = signedTerms.join("") + divided;

  const members = isShort
    ? `patterns ${rows.map((each) => each + 1).join(", ")}`
    : `this pattern and ${rows.length - 1} others`;
  const words = ` (${writer.formulas.saysMean ? "" : "mean "}of ${members}) `;
  const rule = `${writer.symbol("change")}<small>${words}</small>`;
  return equation("mean", rule, digits ? working : "", numeral(mean));
}
