// This script works out a sheet's formulas, as sheet/evaluation.py and judge/rounding.py do in
// Python. The formulas themselves are not here: sheet_script.py writes them for each exercise.
//
// An array is a list of rows. It has a row for each unit, and a column for each pattern.

/**
 * Returns what each blank comes to, when it is worked from the earlier ones among these answers.
 * Where an answer is NaN, the work goes on from that blank's own result.
 *
 * `habit` says how the student rounds. `mistake` has other formulas for some of the cells.
 */
function workedFrom(sheet, answers, habit = {}, mistake = {}) {
  const round = (x) => roundedTo(sheet.decimals, x);
  const calculator = new Calculator([...sheet.givens], habit.roundsTerms ? round : null);
  const habitualFormulas = habit.slopeFromOut ? sheet.slopesFromOuts : {};
  const results = [];
  for (const cell of sheet.cells) {
    const formula = mistake[cell.place] ?? habitualFormulas[cell.place] ?? cell.formula;
    const result = formula(calculator);

    // Later cells go on from what the student has written: an answer, or else the result.
    // What comes back to a softmax is only on the way to δ, so many never write it down.
    const isRounded = habit.rounds && (cell.role !== "upstream" || habit.roundsTerms);
    const written = tabulate(...cell.shape, (i, j) => {
      const x = broadcast(result, i, j);
      return isRounded ? round(x) : x;
    });
    for (const { at, row, column } of cell.blanks) {
      results[at] = broadcast(result, row, column);
      if (!Number.isNaN(answers[at])) written[row][column] = answers[at];
    }
    calculator.numbers[cell.place] = written;
  }
  return results;
}

/** Returns a row of `workedFrom` for each habit of rounding. */
function workedUnderHabits(sheet, answers) {
  return sheet.habits.map((habit) => workedFrom(sheet, answers, habit));
}

/** A calculator has a method for each kind of formula. */
class Calculator {
  constructor(numbers, roundTerm) {
    this.numbers = numbers; // the array of each given, and of each cell that is worked out so far
    this.roundTerm = roundTerm; // null, unless the student rounds each term of a sum
  }

  /** Applies an op to each entry. */
  call(op, ...operands) {
    const rows = Math.max(...operands.map((array) => array.length));
    const columns = Math.max(...operands.map((array) => array[0].length));
    return tabulate(rows, columns, (i, j) => {
      return op(...operands.map((array) => broadcast(array, i, j)));
    });
  }

  /** Multiplies two matrices. */
  product(left, right, isOverPatterns) {
    const isOneTerm = isOverPatterns && right.length === 1;
    const round = this.roundTerm && !isOneTerm ? this.roundTerm : (x) => x;
    return tabulate(left.length, right[0].length, (i, j) => {
      return sumOf(right.map((row, k) => round(left[i][k] * row[j])));
    });
  }

  transposed(array) {
    return tabulate(array[0].length, array.length, (i, j) => array[j][i]);
  }

  /** Returns the sum or the maximum, of each column (over the units) or of each row. */
  reduced(array, isSum, isOverUnits) {
    const reduce = (numbers) => (isSum ? sumOf(numbers) : Math.max(...numbers));
    if (isOverUnits) return [this.transposed(array).map(reduce)];
    return array.map((row) => [reduce(row)]);
  }

  softmax(array) {
    return this.normalised(array, (scores) => {
      if (this.roundTerm) {
        const rounded = scores.map((score) => this.roundTerm(Math.exp(score)));
        if (rounded.every(Number.isFinite) && rounded.some((x) => x !== 0)) return rounded;
      }
      const largest = Math.max(...scores); // taking it off keeps exp from overflowing
      return scores.map((score) => Math.exp(score - largest));
    });
  }

  /** Puts 1 at each column's largest entry, and 0 elsewhere. Ties share it, or the first wins. */
  selection(array, doesFirstWin) {
    return this.normalised(array, (inputs) => {
      const largest = Math.max(...inputs);
      if (doesFirstWin) return inputs.map((_, i) => Number(i === inputs.indexOf(largest)));
      return inputs.map((input) => Number(input === largest));
    });
  }

  /** Turns each column into shares with `sharesOf`, and divides those by their sum. */
  normalised(array, sharesOf) {
    const columns = this.transposed(array).map((column) => {
      const shares = sharesOf(column);
      const sum = sumOf(shares);
      return shares.map((share) => share / sum);
    });
    return this.transposed(columns);
  }

  /** Takes row i from row `rows[i]` of `parts[which[i]]`, or `numbers[i]` if `which[i]` is −1. */
  gather(parts, which, rows, numbers, columns) {
    return tabulate(which.length, columns, (i, j) => {
      return which[i] < 0 ? numbers[i] : broadcast(parts[which[i]], rows[i], j);
    });
  }

  /** Adds row `sources[n]` of the array to row `targets[n]` of `size` rows of zeros. */
  scatter(array, sources, targets, size) {
    const sums = tabulate(size, array[0].length, () => 0);
    for (const [n, target] of targets.entries()) {
      for (const [j, x] of array[sources[n]].entries()) sums[target][j] += x;
    }
    return sums;
  }

  reshaped(array, columns) {
    const flat = array.flat();
    return tabulate(flat.length / columns, columns, (i, j) => flat[i * columns + j]);
  }
}

/** Builds the array that has `entry(i, j)` in row i and column j. */
function tabulate(rows, columns, entry) {
  const rowAt = (i) => Array.from({ length: columns }, (_, j) => entry(i, j));
  return Array.from({ length: rows }, (_, i) => rowAt(i));
}

/** Returns an entry. As in NumPy, a single row or a single column stands for any number of them. */
function broadcast(array, i, j) {
  const row = array.length > 1 ? array[i] : array[0];
  return row.length > 1 ? row[j] : row[0];
}

function sumOf(numbers) {
  return numbers.reduce((sum, x) => sum + x, 0);
}

/** Rounds a number. An exact half goes to the even neighbour, as it does in NumPy. */
function roundedTo(decimals, x) {
  const scaled = x * 10 ** decimals;
  const isHalf = Math.abs(scaled % 1) === 0.5;
  const whole = isHalf ? 2 * Math.round(scaled / 2) : Math.round(scaled);
  return Number.isFinite(whole) ? whole / 10 ** decimals : x;
}
