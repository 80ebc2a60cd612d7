// One weight's step: the lines of the sheet that lead to it, and what training does with them.

const MOST_UNITS_TOLD = 24;
const MOST_TERMS = 4; // of a batch's mean. A longer one shows this pattern, and the sum of the rest

const hint = (html) => `<p class="hint">${html}</p>`;
const escaped = (text) => element("span", {}, text).innerHTML;

function section(id, title, html) {
  return `<details id="${id}"><summary>${title}</summary>${html}</details>`;
}

/** The sections that work out one pattern's forward and backward pass, as far as a weight needs. */
function derivationOf(trainer, wiring, results, place) {
  const { network, formulas, columns, conventions } = trainer.model;
  const sheet = new Lines(trainer, results, {});
  const lines = (list, kind) => list.map((line) => sheet.html(line, kind)).join("");
  const told = (slots, way) => {
    const left = slots.length - MOST_UNITS_TOLD;
    const list = slots.slice(-MOST_UNITS_TOLD).flatMap((slot) => formulas.units[slot][way]);
    return lines(list, way) + (left > 0 ? hint(`${left} more units are left out.`) : "");
  };
  const given = (slot) => {
    const name = columns ? ` [${escaped(columns[slot])}]` : "";
    return sheet.given(formulas.inputs[slot]) + name;
  };

  const uses = wiring.usesOf(place);
  const units = [...new Set(uses.map(({ to }) => to))];
  const sources = [...new Set(uses.map(({ from }) => from))].filter((slot) => {
    return slot in network.names && !units.includes(slot);
  });
  const inputs = sources.filter((slot) => slot < formulas.inputs.length).slice(0, MOST_UNITS_TOLD);
  const before = sources.filter((slot) => slot >= network.firstUnit);
  const after = wiring.fedBy(units);

  const forward = `<p class="step">${inputs.map(given).join(", ")}</p>`;
  const own = units.length > 1 ? `its ${units.length} units` : network.titles[units[0]];
  const sections = [
    section("forward", `Forward to ${own}`, forward + told([...before, ...units], "forward")),
    section("error", "The error", lines([...formulas.probabilities, formulas.error], "error")),
  ];
  if (after.length > 0) {
    const title = `Back through ${counted(after.length, "unit")}`;
    sections.push(section("after", title, told(after, "back")));
  }
  sections.push(section("back", `Back to ${own}`, told(units.toReversed(), "back")));
  sections.push(section("conventions", "Conventions", conventions.map(hint).join("")));
  return sections.join("");
}

/** The weight's change for a pattern. If that is in the next step, the whole step follows. */
function outcomeOf(trainer, results, row, place) {
  const { model: { formulas, frozen }, settings, inBatch } = trainer;
  const next = trainer.foresee();
  const fault = trainer.fault ?? next.fault;
  if (fault) return `<h3>There is no next step</h3>${hint(`It fails, as ${FAULTS[fault]}.`)}`;

  const factor = data.rateInChange ? -settings.lr : -data.sign; // from a gradient to Δw
  const changeFor = (each) => factor * trainer.gradient(place, each);
  const linesWith = (change, symbol) => new Lines(trainer, results, { place, change, symbol });
  const ofPattern = linesWith(changeFor(row), formulas.ofPattern);
  const change = ofPattern.html(formulas.changes[place], "change");

  if (!next.rows.includes(row)) {
    return `<h3>Pattern ${row + 1} is not in the next step</h3>${change}
      ${hint("That holds for today’s weights, which will move before its turn.")}`;
  }

  let title = `The next step, on pattern ${row + 1}`;
  let ofStep = ofPattern;
  let mean = "";
  if (next.rows.length > 1) {
    const waiting = next.rows.length - inBatch;
    title = `The next step, after ${counted(waiting, inBatch > 0 ? "more pattern" : "pattern")}`;
    const [first] = next.rows;
    if (next.rows.every((each, i) => each === first + i)) {
      title += ` (#${first + 1}–${first + next.rows.length})`;
    }
    ofStep = linesWith(factor * next.gradients[place], formulas.ofBatch);
    mean = meanLine(ofStep, next.rows, row, changeFor);
  }
  const options = { result: next.weights[place], digits: 6, relation: "←" };
  const update = frozen.includes(place)
    ? hint("This weight stays, since the model’s parameters() leaves it out.")
    : ofStep.html(formulas.update, "new", options);
  return `<h3>${title}</h3>${change}${mean}${update}`;
}

function meanLine(lines, rows, row, changeFor) {
  const mean = lines.number("change");
  const isShort = rows.length <= MOST_TERMS;
  const own = changeFor(row);
  const terms = isShort ? rows.map(changeFor) : [own, mean * rows.length - own];
  const digits = digitsFor({ run: (operands) => sumOf(operands) / rows.length }, terms, mean, 4);
  const signedTerms = terms.map((term, i) => {
    const number = numeral(term, digits ?? 4);
    if (i === 0) return after("=", `<math>${tight("(")}${number}</math>`);
    return after("+", `<math>${term < 0 ? bracketed(number) : number}</math>`);
  });
  const divided = `<math>${tight(")")}${tight("/")}${numeral(rows.length, 9)}</math>`;
  const working = signedTerms.join("") + divided;

  const members = isShort
    ? `patterns ${rows.map((each) => each + 1).join(", ")}`
    : `this pattern and ${rows.length - 1} others`;
  const words = ` (${lines.formulas.saysMean ? "" : "mean "}of ${members}) `;
  const rule = `${lines.symbol("change")}<small>${words}</small>`;
  return equation("mean", rule, digits ? working : "", numeral(mean));
}
