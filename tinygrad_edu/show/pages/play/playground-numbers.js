// These helpers sum numbers up, and print them as text or as MathML.

const sumOf = (numbers) => numbers.reduce((sum, x) => sum + x, 0);
const meanOf = (numbers) => sumOf(numbers) / numbers.length;
const argmax = (numbers) => numbers.reduce((best, x, i) => (x > numbers[best] ? i : best), 0);

/** Returns `[low, high]` around the finite numbers, with a share of their distance as a margin. */
function extent(numbers, margin = 0) {
  const finite = numbers.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  const high = finite.reduce((a, b) => Math.max(a, b), low);
  const room = high > low ? margin * (high - low) : Math.abs(low) || 1;
  return [low - room, high + room];
}

/** Returns evenly spaced items: all of them, if there are no more than so many. */
function evenSample(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, i) => items[Math.floor((i * items.length) / most)]);
}

// As text

const rounded = (x, digits) => Number(x.toPrecision(digits));
const withMathSigns = (number) => String(number).replace("Infinity", "∞").replaceAll("-", "−");

/** Returns a text such as "1 unit" or "1,200 units". */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Returns a number as plain text, for the status line, a list or an axis. */
function numberText(x, digits = 4) {
  const near = rounded(x, digits);
  const isPlain = near === 0 || Math.abs(Math.log10(Math.abs(near)) - 1) <= digits + 1;
  return withMathSigns(isPlain ? near : near.toExponential());
}

// As MathML

const MOST_DIGITS = 13; // past this, a float's own rounding may hide that a line does not work out

const tight = (sign) => `<mo stretchy="false" lspace="0" rspace="0">${sign}</mo>`;
const bracketed = (html) => `<mrow>${tight("(")}${html}${tight(")")}</mrow>`;
const isTiny = (x) => x !== 0 && Math.abs(x) < 1e-4;
const hasExponent = (x) => Number.isFinite(x) && (isTiny(x) || Math.abs(x) >= 1e9);

/** Returns a number as MathML, for a formula. Its exact value goes with it. */
function numeral(x, digits = 4) {
  const mn = (number) => `<mn>${withMathSigns(number)}</mn>`;
  // A JavaScript number prints 17 digits at most, so a longer one must be kept as text.
  const isLong = digits > MOST_DIGITS && rounded(x, MOST_DIGITS) !== x;
  const near = rounded(x, digits);
  let written = mn(isLong ? x.toPrecision(digits) : near);
  if (hasExponent(near)) {
    const scientific = isLong ? x.toExponential(digits - 1) : near.toExponential();
    const [mantissa, exponent] = scientific.split("e");
    written = `${mn(mantissa)}${tight("×")}<msup><mn>10</mn>${mn(Number(exponent))}</msup>`;
  }
  return `<mrow class="number" data-value="${x}">${written}</mrow>`;
}
