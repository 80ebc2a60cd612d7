// This judges a typed guess by the intervals of right guesses, which guesses.py has worked out.

const KINDEST_FIRST = ["right", "near", "wrong", "unread"];

/** A verdict's `kind` is one of those above, and is also its class in the style. */
const verdict = (kind, words) => ({ kind, words });

/** Returns the verdict on a guess. If it can be read in several ways, the kindest counts. */
function verdictOn(typed, step) {
  // A result such as inf has no interval, so it is compared as text.
  const spelled = typed.trim().toLowerCase().replace("−", "-").replace(/∞|infinity/, "inf");
  if (spelled === step.answer) return verdict("right", "✓ Right.");

  const lists = readings(typed, step.count);
  const verdicts = lists.map((numbers) => verdictOnList(numbers, step));
  const isSumSoFar = (numbers) => markOf(numbers[0], step.running[0]) === "right";
  if (step.running.length > 0 && lists.some(isSumSoFar)) {
    verdicts.push(verdict("right", "✓ Right, as the sum so far. This step's own part is above."));
  }
  verdicts.sort((a, b) => KINDEST_FIRST.indexOf(a.kind) - KINDEST_FIRST.indexOf(b.kind));
  return verdicts[0];
}

/** Returns the ways to read a guess as a list of numbers: 1,234 may be one number or two. */
function readings(typed, count) {
  const plain = typed.normalize("NFKC").replace(/[−‐-—]/g, "-");
  const text = plain.replace(/[[\]()=]/g, " ").trim();
  if (count > 1) {
    const withDecimalCommas = text.split(/[\s;]+|,(?!\d)/);
    const withSeparatingCommas = text.split(/[\s;,]+/);
    return [withDecimalCommas.filter(Boolean), withSeparatingCommas.filter(Boolean)];
  }
  const number = text.includes("/") ? text : text.replace(/\s/g, ""); // 1 1/4 is not 11/4
  const mayHaveThousands = /^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(number);
  if (mayHaveThousands) return [[number], [number.replaceAll(",", "")]];
  return [[number]];
}

function verdictOnList(numbers, step) {
  if (numbers.length > step.count) {
    return verdict("unread", `That is ${numbers.length} numbers, and there are ${step.count}.`);
  }
  const intervals = step.right.slice(0, numbers.length);
  const marks = intervals.map((interval, i) => markOf(numbers[i], interval));
  if (marks.length === 0 || marks.includes("unread")) {
    return verdict("unread", "Write a number like -0.25, 1e-5 or 1/4.");
  }
  const which = (mark) => (step.count > 1 ? `Number ${marks.indexOf(mark) + 1}: ` : "");
  if (marks.includes("wrong")) return verdict("wrong", `✗ ${which("wrong")}Not right yet.`);
  if (marks.includes("sign")) return verdict("wrong", `✗ ${which("sign")}Check the sign.`);
  if (marks.includes("rough")) {
    return verdict("near", `≈ ${which("rough")}It rounds to that. Give more digits.`);
  }
  if (numbers.length < step.count) {
    return verdict("near", `✓ Right so far: ${numbers.length} of ${step.count}.`);
  }
  // Only the first numbers of a very large array have intervals.
  if (marks.length < step.count) return verdict("right", `✓ The first ${marks.length} are right.`);
  return verdict("right", "✓ Right.");
}

/** Marks one number as "right", "rough" (right, but to few digits), "sign", "wrong" or "unread". */
function markOf(typed, interval) {
  const x = readNumber(typed);
  if (Number.isNaN(x)) return "unread";
  if (!interval) return "wrong";
  const [low, high] = interval;
  const isWithin = (y, margin) => low - margin <= y && y <= high + margin;
  const { halfUnit, digits } = precisionOf(typed);
  if (isWithin(x, 0)) return "right";
  if (isWithin(x, halfUnit)) return digits > 1 ? "right" : "rough";
  const trailingZeros = typed.match(/^[+-]?[1-9]\d*?(0+)$/)?.[1].length; // 1200 may stand for 1234
  if (trailingZeros && isWithin(x, 0.5 * 10 ** trailingZeros)) return "rough";
  if (isWithin(-x, digits > 1 ? halfUnit : 0)) return "sign";
  return "wrong";
}

/** Returns half a unit of the last digit typed, and the digits that count. 0.25 has 0.005 and 2. */
function precisionOf(typed) {
  const decimal = /^[+-]?(?<whole>\d*)(?:[.,](?<decimals>\d*))?(?:e(?<power>[+-]?\d+))?$/i;
  const parts = typed.match(decimal);
  if (!parts) return { halfUnit: 0, digits: Infinity }; // a fraction is exact
  const { whole, decimals = "", power = 0 } = parts.groups;
  const digits = (whole + decimals).replace(/^0+/, "").length;
  return { halfUnit: 0.5 * 10 ** (power - decimals.length), digits };
}
