// A line of the sheet. Python wrote its formula with gaps, which get symbols, and then numbers.

const MOST_DIGITS = 13; // past this, a float's own rounding may hide that a line does not work out
const ALL_DIGITS = 22;

const rounded = (x, digits) => Number(x.toPrecision(digits));
const tight = (sign) => `<mo stretchy="false" lspace="0" rspace="0">${sign}</mo>`;
const bracketed = (html) => `<mrow>${tight("(")}${html}${tight(")")}</mrow>`;
const isTiny = (x) => x !== 0 && Math.abs(x) < 1e-4;
const hasExponent = (x) => Number.isFinite(x) && (isTiny(x) || Math.abs(x) >= 1e9);

/** A number as MathML. Its exact value goes with it. */
function numeral(x, digits = 4) {
  const isLong = digits > MOST_DIGITS && rounded(x, MOST_DIGITS) !== x;
  const near = rounded(x, digits);
  const mn = (text) => `<mn>${String(text).replace("-", "−").replace("Infinity", "∞")}</mn>`;
  let written = mn(isLong ? x.toPrecision(digits) : near);
  if (hasExponent(near)) {
    const scientific = isLong ? x.toExponential(digits - 1) : near.toExponential();
    const [front, exponent] = scientific.split("e");
    written = `${mn(front)}${tight("×")}<msup><mn>10</mn>${mn(Number(exponent))}</msup>`;
  }
  return `<mrow class="number" data-value="${x}">${written}</mrow>`;
}

/** A template with `fill(index, gap)` in each of its gaps. */
function filled(html, fill) {
  const whole = element("span", { innerHTML: html });
  for (const gap of whole.querySelectorAll("[data-gap]")) {
    gap.outerHTML = fill(Number(gap.dataset.gap), gap);
  }
  return whole.innerHTML;
}

/** A formula with a sign before its first term, so that no line breaks between the two. */
function after(sign, html) {
  const whole = element("span", { innerHTML: html });
  const first = whole.querySelector("math");
  first.innerHTML = `<mrow><mo form="infix">${sign}</mo>${first.innerHTML}</mrow>`;
  return whole.innerHTML;
}

/** A whole formula, made fit to stand inside another. */
function asPart(html) {
  const terms = element("span", { innerHTML: html }).querySelectorAll("math");
  return `<mrow>${[...terms].map((term) => term.innerHTML).join("")}</mrow>`;
}

/** A negative number gets brackets, unless it is alone in some already, or in a fraction. */
function operand(x, digits, gap) {
  const { localName, children } = gap.parentElement;
  const { previousSibling, nextSibling } = gap;
  const isBracketed = previousSibling?.textContent === "(" && nextSibling?.textContent === ")";
  const isAlone = isBracketed || localName === "mfrac" || children.length === 1;
  const needsBrackets = (x < 0 && !isAlone) || (localName === "msup" && hasExponent(x));
  return needsBrackets ? bracketed(numeral(x, digits)) : numeral(x, digits);
}

/** The fewest digits with which these operands give the result as it is printed, or else null. */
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

class Lines {
  /** `step` has the chosen weight's `place`, its `change`, and that change's `symbol`. */
  constructor(trainer, results, step) {
    Object.assign(this, { trainer, results, step, formulas: trainer.model.formulas });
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
    if (key === "change") return filled(this.step.symbol, () => asPart(this.symbol("weight")));
    return symbols[key === "weight" ? this.step.place : key];
  }

  /** Such as x = 0.5. */
  given(key) {
    const number = after("=", `<math>${numeral(this.number(key))}</math>`);
    return `<span class="given" data-keys="${key}">${this.symbol(key)}${number}</span>`;
  }

  digitsFor([template, own, ...leaves], result = this.number(own), digits = 4) {
    const operands = leaves.map((key) => this.number(key));
    return digitsFor(this.trainer.programs.lines[template], operands, result, digits);
  }

  /** The textbook's form of a line, unless that needs endless digits and there is a safer one. */
  plainest(line) {
    const safer = this.formulas.safer[line[1]];
    return safer && (this.digitsFor(line) ?? Infinity) > MOST_DIGITS ? safer : line;
  }

  html(usual, kind, { result = this.number(usual[1]), digits = 4, relation = "=" } = {}) {
    const line = this.plainest(usual);
    const [template, own, ...leaves] = line;
    const [formula, hasRule, hasWorking] = this.formulas.templates[template];
    let printed = result;
    let count = this.digitsFor(line, result, digits);
    let note = "";
    if (count === null) {
      // No digits will do, so the line gets the result that it does give, and a note the true one.
      printed = this.trainer.programs.lines[template].run(leaves.map((key) => this.number(key)));
      count = this.digitsFor(line, printed, digits);
      note = hint(`Rounding spoils this formula here. Training works it in another order, and has
        <math>${numeral(result, digits)}</math>.`);
    }
    const rule = after(relation, filled(formula, (i) => asPart(this.symbol(leaves[i]))));
    const numbers = filled(formula, (i, gap) => operand(this.number(leaves[i]), count, gap));
    const working = hasWorking ? after("=", numbers) : "";
    const keys = [own, ...leaves].filter(Number.isInteger);
    const left = this.symbol(own) + (hasRule ? rule : "");
    return equation(kind, left, working, numeral(printed, digits), keys) + note;
  }
}

/** `keys` are those of the numbers that it reads, for the network to light. */
function equation(kind, rule, working, result, keys = []) {
  const reads = keys.length ? ` data-keys="${keys.join(" ")}"` : "";
  const parts = `<span class="rule">${rule}</span><span class="working">${working}</span>`;
  const answer = after("=", `<math>${result}</math>`);
  return `<p class="step ${kind}"${reads}>${parts}<strong>${answer}</strong></p>`;
}
