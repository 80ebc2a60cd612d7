// This writes one line of the sheet. Python wrote its formula with gaps, as formulas.py explains.
// The gaps get symbols for the rule, and then numbers for the working.

const ALL_DIGITS = 22; // so many give any float exactly

/** Returns a template with `fill(index, gap)` in each of its gaps. */
function fillGaps(html, fill) {
  const whole = element("span", { innerHTML: html });
  for (const gap of whole.querySelectorAll("[data-gap]")) {
    gap.outerHTML = fill(Number(gap.dataset.gap), gap);
  }
  return whole.innerHTML;
}

/** Puts a sign into a formula's first term, so that no line breaks between the two. */
function withSign(sign, html) {
  const whole = element("span", { innerHTML: html });
  const first = whole.querySelector("math");
  first.innerHTML = `<mrow><mo form="infix">${sign}</mo>${first.innerHTML}</mrow>`;
  return whole.innerHTML;
}

/** Returns a whole formula in a form that can stand inside another. */
function asPart(html) {
  const terms = element("span", { innerHTML: html }).querySelectorAll("math");
  return `<mrow>${[...terms].map((term) => term.innerHTML).join("")}</mrow>`;
}

/** Returns the number for a gap. A negative one gets brackets, unless it stands alone anyway. */
function operand(x, digits, gap) {
  const { localName, children } = gap.parentElement;
  const { previousSibling, nextSibling } = gap;
  const isBracketed = previousSibling?.textContent === "(" && nextSibling?.textContent === ")";
  const isAlone = isBracketed || localName === "mfrac" || children.length === 1;
  const needsBrackets = (x < 0 && !isAlone) || (localName === "msup" && hasExponent(x));
  return needsBrackets ? bracketed(numeral(x, digits)) : numeral(x, digits);
}

/** Returns the fewest digits with which the operands give the printed result, or else null. */
function digitsFor(program, operands, result, digits) {
  if (!program || !Number.isFinite(result)) return digits;
  const givesResult = (count) => {
    const found = program.run(operands.map((x) => rounded(x, count)));
    return rounded(found, digits) === rounded(result, digits);
  };
  for (let count = digits; count <= MOST_DIGITS; count++) {
    if (givesResult(count)) return count;
  }
  return givesResult(ALL_DIGITS) ? ALL_DIGITS : null;
}

/** This looks up the number and the symbol for a key, and writes lines with them. */
class LineWriter {
  /**
   * `results` are those of the program "inspect", for one pattern. `step` has the chosen weight's
   * `place`, its `change`, and that change's `symbol`.
   */
  constructor(trainer, results, step) {
    this.trainer = trainer;
    this.results = results;
    this.step = step;
    this.formulas = trainer.model.formulas;
  }

  number(key) {
    const { weights, settings } = this.trainer;
    if (Array.isArray(key)) return key[0];
    if (key === "rate") return settings.lr;
    if (key === "change") return this.step.change;
    if (key === "weight") return weights[this.step.place];
    return key < weights.length ? weights[key] : this.results[key - weights.length];
  }

  symbol(key) {
    const { symbols, rate } = this.formulas;
    if (Array.isArray(key)) return `<math>${numeral(key[0])}</math>`;
    if (key === "rate") return rate;
    if (key === "change") return fillGaps(this.step.symbol, () => asPart(this.symbol("weight")));
    return symbols[key === "weight" ? this.step.place : key];
  }

  /** Returns an equation such as x = 0.5. */
  given(key) {
    const number = withSign("=", `<math>${numeral(this.number(key))}</math>`);
    return `<span class="given" data-keys="${key}">${this.symbol(key)}${number}</span>`;
  }

  /** Returns the textbook's form of a line, unless it needs endless digits and has a safer one. */
  plainest(line) {
    const [, resultKey] = line;
    const safer = this.formulas.safer[resultKey];
    if (!safer) return line;
    const [template, , ...leaves] = line;
    const operands = leaves.map((key) => this.number(key));
    const program = this.trainer.programs.lines[template];
    const digits = digitsFor(program, operands, this.number(resultKey), 4);
    return digits === null || digits > MOST_DIGITS ? safer : line;
  }

  /** Returns a line as HTML with the class `kind`. The `result` is the sheet's, unless given. */
  html(line, kind, { result, digits = 4, relation = "=" } = {}) {
    const [template, resultKey, ...leaves] = this.plainest(line);
    const [formula, hasRule, hasWorking] = this.formulas.templates[template];
    const program = this.trainer.programs.lines[template];
    const operands = leaves.map((key) => this.number(key));

    let printed = result ?? this.number(resultKey);
    let operandDigits = digitsFor(program, operands, printed, digits);
    let note = "";
    if (operandDigits === null) {
      // No digits will do, so the line gets the result that it does give, and a note the true one.
      note = hint(`Rounding spoils this formula here. Training works it in another order, and has
        <math>${numeral(printed, digits)}</math>.`);
      printed = program.run(operands);
      operandDigits = digitsFor(program, operands, printed, digits);
    }

    let rule = this.symbol(resultKey);
    if (hasRule) {
      const symbolFor = (i) => asPart(this.symbol(leaves[i]));
      rule += withSign(relation, fillGaps(formula, symbolFor));
    }
    let working = "";
    if (hasWorking) {
      const numberFor = (i, gap) => operand(operands[i], operandDigits, gap);
      working = withSign("=", fillGaps(formula, numberFor));
    }
    const keys = [resultKey, ...leaves].filter(Number.isInteger);
    return equation(kind, rule, working, numeral(printed, digits), keys) + note;
  }
}

/** Joins a line's parts. `keys` name the numbers that it reads, for the network to light. */
function equation(kind, rule, working, result, keys = []) {
  const reads = keys.length ? ` data-keys="${keys.join(" ")}"` : "";
  const parts = `<span class="rule">${rule}</span><span class="working">${working}</span>`;
  const answer = withSign("=", `<math>${result}</math>`);
  return `<p class="step ${kind}"${reads}>${parts}<strong>${answer}</strong></p>`;
}
