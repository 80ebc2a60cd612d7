// A line of the sheet. Python wrote its formula with gaps, which get symbols, and then numbers.

const MOST_DIGITS = 13; // past this, a float's own rounding may hide that a line does not work out
const ALL_DIGITS = 22;

const rounded = (x, digits) => Number(x.toPrecision(digits));
const tight = (sign) => `<mo stretchy="false" lspace="0" rspace="0">${sign}</mo>`;
const isTiny = (x) => x !== 0 && Math.abs(x) < 1e-4;
const hasExponent = (x) => Number.isFinite(x) && (isTiny(x) || Math.abs(x) >= 1e9);

/** A number as MathML. Its exact value goes with it. */
function numeral(x, digits = 4) {
  const isLong = digits > MOST_DIGITS && rounded(x, MOST_DIGITS) !== x;
  const near = rounded(x, digits);
  const mn = (text) => `<mn>${String(text).replace("-", "−").replace("Infinity", "∞")}</mn>`;
  let written = mn(isLong ? x.toPrecision(digits) : near);
  if (hasExponent(near)) {
    const [front, exponent] = (isLong ? x.toExponential(digits - 1) : near.toExponential()).split("e");
    written = `${mn(front)}${tight("×")}<msup><mn>10</mn>${mn(Number(exponent))}</msup>`;
  }
  return `<mrow class="number" data-value="${x}">${written}</mrow>`;
}

/** A template with `fill(index, gap)` in each of its gaps. */
function filled(html, fill) {
  const whole = element("span", { innerHTML: html });
  for (const gap of whole.querySelectorAll("[data-gap]")) gap.outerHTML = fill(Number(gap.dataset.gap), gap);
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

/** A negative number gets brackets, unless it is alone in some already, or in half of a fraction. */
function operand(x, digits, gap) {
  const { localName, children } = gap.parentElement;
  const isBracketed = gap.previousSibling?.textContent === "(" && gap.nextSibling?.textContent === ")";
  const isAlone = isBracketed || localName === "mfrac" || children.length === 1;
  const needsBrackets = (x < 0 && !isAlone) || (localName === "msup" && hasExponent(x));
  return needsBrackets ? `<mrow>${tight("(")}${numeral(x, digits)}${tight(")")}</mrow>` : numeral(x, digits);
}

/** The fewest digits with which these operands give the result as it is printed, if any do. */
function digitsFor(program, operands, result, digits) {
  if (!program || !Number.isFinite(result)) return digits;
  for (let count = digits; count <= ALL_DIGITS; count = count === MOST_DIGITS ? ALL_DIGITS : count + 1) {
    if (rounded(program.run(operands.map((x) => rounded(x, count))), digits) === rounded(result, digits)) return count;
  }
  return null;
}

class Lines {
  /** `step` has the chosen weight's `place`, and the `change` for it with its template, `symbol`. */
  constructor(trainer, results, step) {
    Object.assign(this, { trainer, results, step, formulas: trainer.model.formulas });
  }

  number(key) {
    const { weights, settings } = this.trainer;
    if (Array.isArray(key)) return key[0];
    if (typeof key === "string") return { rate: settings.lr, weight: weights[this.step.place], change: this.step.change }[key];
    return key < weights.length ? weights[key] : this.results[key - weights.length];
  }

  symbol(key) {
    const { symbols, rate } = this.formulas;
    if (Array.isArray(key)) return `<math>${numeral(key[0])}</math>`;
    if (key === "change") return filled(this.step.symbol, () => asPart(this.symbol("weight")));
    return key === "rate" ? rate : symbols[key === "weight" ? this.step.place : key];
  }

  /** Such as x = 0.5. */
  given(key) {
    return `<span class="given">${this.symbol(key)}${after("=", `<math>${numeral(this.number(key))}</math>`)}</span>`;
  }

  digitsFor([template, own, ...leaves], result = this.number(own), digits = 4) {
    const operands = leaves.map((key) => this.number(key));
    return digitsFor(this.trainer.programs.lines[template], operands, result, digits);
  }

  /** The first of these forms of a line that works out without endless digits, or else the last. */
  plainest(forms) {
    return forms.find((line) => (this.digitsFor(line) ?? Infinity) <= MOST_DIGITS) ?? forms.at(-1);
  }

  html(line, kind, { result = this.number(line[1]), digits = 4, relation = "=" } = {}) {
    const [template, own, ...leaves] = line;
    const [formula, hasRule, hasWorking] = this.formulas.templates[template];
    const needed = this.digitsFor(line, result, digits);
    // If no digits will do, the line gets the result that it does give, and a note has the better one.
    const given = needed ? result : this.trainer.programs.lines[template].run(leaves.map((key) => this.number(key)));
    const count = needed ?? this.digitsFor(line, given, digits);
    const rule = after(relation, filled(formula, (i) => asPart(this.symbol(leaves[i]))));
    const working = after("=", filled(formula, (i, gap) => operand(this.number(leaves[i]), count, gap)));
    const note = `<p class="hint">A computer’s numbers are too coarse for this formula here.
      Found in a safer way, as in training, it is <math>${numeral(result, digits)}</math>.</p>`;
    return equation(kind, this.symbol(own) + (hasRule ? rule : ""), hasWorking ? working : "", numeral(given, digits)) + (needed ? "" : note);
  }
}

function equation(kind, rule, working, result) {
  const parts = `<span class="rule">${rule}</span><span class="working">${working}</span>`;
  return `<p class="step ${kind}">${parts}<strong>${after("=", `<math>${result}</math>`)}</strong></p>`;
}
