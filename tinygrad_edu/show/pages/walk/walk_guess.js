// Looks a typed guess up among the ranges that Python has worked out.

/** Half a unit of the last digit typed, and how many digits count. A fraction is exact. */
function precisionOf(typed) {
  const parts = typed.match(/^[+-]?(\d*)(?:[.,](\d*))?(?:e([+-]?\d+))?$/i);
  if (!parts) return { half: 0, digits: Infinity };
  const [, whole, decimals = "", power = 0] = parts;
  const digits = (whole + decimals).replace(/^0+/, "").length;
  return { half: 0.5 * 10 ** (power - decimals.length), digits };
}

/** One of "right", "rough" (right, but to one digit or none), "sign", "wrong" and "unread". */
function judgeNumber(typed, span) {
  const x = readNumber(typed);
  if (Number.isNaN(x)) return "unread";
  if (!span) return "wrong";
  const { half, digits } = precisionOf(typed);
  const isNear = (y, by) => span[0] - by <= y && y <= span[1] + by;
  if (isNear(x, 0)) return "right";
  if (isNear(x, half)) return digits > 1 ? "right" : "rough";
  const zeros = typed.match(/^[+-]?[1-9]\d*?(0+)$/)?.[1].length; // 1200 may stand for 1234
  if (zeros && isNear(x, 0.5 * 10 ** zeros)) return "rough";
  return isNear(-x, digits > 1 ? half : 0) ? "sign" : "wrong";
}

/** The ways to read a guess as a list of numbers: a comma may be decimal, or may separate. */
function readings(typed, count) {
  const plain = typed.normalize("NFKC").replace(/[−‐-—]/g, "-");
  const text = plain.replace(/[[\]()=]/g, " ").trim();
  const gaps = [/[\s;]+|,(?!\d)/, /[\s;,]+/];
  if (count > 1) return gaps.map((gap) => text.split(gap).filter(Boolean));
  const one = text.includes("/") ? text : text.replace(/\s/g, "");
  const mayHaveThousands = /^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(one);
  return mayHaveThousands ? [[one], [one.replaceAll(",", "")]] : [[one]];
}

function verdictOnList(numbers, step) {
  if (numbers.length > step.count) {
    return ["", `That is ${numbers.length} numbers, and there are ${step.count}.`];
  }
  const marks = step.right.slice(0, numbers.length).map((span, i) => judgeNumber(numbers[i], span));
  const which = (mark) => (step.count > 1 ? `Number ${marks.indexOf(mark) + 1}: ` : "");
  if (!marks.length || marks.includes("unread")) {
    return ["", "Write a number like -0.25, 1e-5 or 1/4."];
  }
  if (marks.includes("wrong")) return ["wrong", `✗ ${which("wrong")}Not right yet.`];
  if (marks.includes("sign")) return ["wrong", `✗ ${which("sign")}Check the sign.`];
  if (marks.includes("rough")) {
    return ["near", `≈ ${which("rough")}It rounds to that. Give more digits.`];
  }
  if (numbers.length < step.count) {
    return ["near", `✓ Right so far: ${numbers.length} of ${step.count}.`];
  }
  if (marks.length < step.count) return ["right", `✓ The first ${marks.length} are right.`];
  return ["right", "✓ Right."];
}

/** The kind of verdict, and its words. Of several readings, the kindest counts. */
function verdictOn(typed, step) {
  const spelled = typed.trim().toLowerCase().replace("−", "-").replace(/∞|infinity/, "inf");
  if (spelled === step.answer) return ["right", "✓ Right."];
  const lists = readings(typed, step.count);
  const verdicts = lists.map((numbers) => verdictOnList(numbers, step));
  const isSumSoFar = ([number]) => judgeNumber(number, step.running[0]) === "right";
  if (step.running.length && lists.some(isSumSoFar)) {
    verdicts.push(["right", "✓ Right, as the sum so far. This step's own part is above."]);
  }
  const order = ["right", "near", "wrong", ""];
  return verdicts.sort(([a], [b]) => order.indexOf(a) - order.indexOf(b))[0];
}
