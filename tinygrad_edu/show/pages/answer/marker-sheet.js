// Works a sheet's formulas, as sheet/evaluation.py and judge/rounding.py do. The formulas and the
// ops are not written here: Python has generated them. An array is a list of its rows.
const tabulate = (rows, columns, entry) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => entry(i, j)));
const stretched = (array, i, j) => array[array.length > 1 ? i : 0][array[0].length > 1 ? j : 0];
const sumOf = (numbers) => numbers.reduce((sum, x) => sum + x, 0);

/** There is a method for each kind of formula. `numbers` has the array of each given and cell. */
class Calculator {
  constructor(numbers, roundTerm) {
    Object.assign(this, { numbers, roundTerm });
  }

  call(op, ...operands) {
    const rows = Math.max(...operands.map((array) => array.length));
    const columns = Math.max(...operands.map((array) => array[0].length));
    return tabulate(rows, columns, (i, j) =>
      op(...operands.map((array) => stretched(array, i, j))),
    );
  }

  product(left, right, isOverPatterns) {
    const round =
      this.roundTerm && !(isOverPatterns && right.length === 1) ? this.roundTerm : (x) => x;
    return tabulate(left.length, right[0].length, (i, j) =>
      sumOf(right.map((row, k) => round(left[i][k] * row[j]))),
    );
  }

  transposed(array) {
    return tabulate(array[0].length, array.length, (i, j) => array[j][i]);
  }

  reduced(array, isSum, isOverUnits) {
    const reduce = (numbers) => (isSum ? sumOf(numbers) : Math.max(...numbers));
    return isOverUnits ? [this.transposed(array).map(reduce)] : array.map((row) => [reduce(row)]);
  }

  /** Each column's shares, divided by their sum. */
  normalised(array, sharesOf) {
    const columns = this.transposed(array).map(sharesOf);
    return this.transposed(columns.map((shares) => shares.map((share) => share / sumOf(shares))));
  }

  softmax(array) {
    return this.normalised(array, (scores) => {
      const rounded = this.roundTerm ? scores.map((x) => this.roundTerm(Math.exp(x))) : [];
      const isUsable = rounded.every(Number.isFinite) && rounded.some((x) => x !== 0);
      return isUsable ? rounded : scores.map((x) => Math.exp(x - Math.max(...scores)));
    });
  }

  selection(array, isFirst) {
    return this.normalised(array, (inputs) => {
      const top = Math.max(...inputs);
      return inputs.map((x, i) => Number(isFirst ? i === inputs.indexOf(top) : x === top));
    });
  }

  rows(parts, which, rows, numbers, columns) {
    return tabulate(which.length, columns, (i, j) =>
      which[i] < 0 ? numbers[i] : stretched(parts[which[i]], rows[i], j),
    );
  }

  spread(array, sources, targets, size) {
    const rows = tabulate(size, array[0].length, () => 0);
    targets.forEach((target, n) => array[sources[n]].forEach((x, j) => (rows[target][j] += x)));
    return rows;
  }

  reshaped(array, columns) {
    const flat = array.flat();
    return tabulate(flat.length / columns, columns, (i, j) => flat[i * columns + j]);
  }
}

/** A half goes to the even neighbour, as in NumPy, unless the habit's `halves` nudges it. */
function roundedTo(decimals, x, halves = 0) {
  const scaled = x * (1 + 1e-12 * halves) * 10 ** decimals;
  const whole = Math.abs(scaled % 1) === 0.5 ? 2 * Math.round(scaled / 2) : Math.round(scaled);
  return Number.isFinite(whole) ? whole / 10 ** decimals : x;
}

/**
 * What each blank gives from the earlier ones among these answers, to a learner with this habit.
 * NaN stands for no answer. `changed` has other formulas for some cells, as a mistake does.
 */
function following(sheet, answers, habit = {}, changed = {}) {
  const round = (x) => roundedTo(sheet.decimals, x, habit.halves);
  const calculator = new Calculator([...sheet.givens], habit.rounds_terms ? round : null);
  const found = [];
  for (const { at, shape, formula, blanks, role } of sheet.cells) {
    const habitual = habit.slope_from_out ? sheet.fromOuts[at] : null;
    const result = (changed[at] ?? habitual ?? formula)(calculator);
    const isRounded = habit.rounds && (role !== "upstream" || habit.rounds_terms);
    const used = tabulate(...shape, (i, j) =>
      isRounded ? round(stretched(result, i, j)) : stretched(result, i, j),
    );
    for (const [blank, i, j] of blanks) {
      found[blank] = stretched(result, i, j);
      if (!Number.isNaN(answers[blank])) used[i][j] = answers[blank];
    }
    calculator.numbers[at] = used;
  }
  return found;
}
