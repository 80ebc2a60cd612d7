// These are the rules of marking. They stand twice, because this page works offline and so cannot
// call Python. tutor/homework/marking/rules.py has the same functions in the same order, and
// explains each with an example. Change both: tests/tutor/test_answer_page.py compares them.
//
// `answers` has a number for each blank, or NaN where there is none. `sheet` is the object that
// tutor/homework/online/marker_script.py writes.
/* global workedFrom, workedUnderHabits */

/** Returns for each blank "right", "carried", "wrong", "blank", or one of the sheet's `reasons`. */
function verdictsFor(sheet, answers) {
  const verdicts = answers.map((answer) => (Number.isNaN(answer) ? "blank" : "wrong"));
  const give = (verdict, which) => {
    for (const i of answers.keys()) {
      if (which[i]) verdicts[i] = verdict;
    }
  };
  const having = (verdict) => verdicts.map((each) => each === verdict);

  const isRight = rightAmong(sheet, answers);
  give("right", isRight);
  if (!verdicts.includes("wrong")) return verdicts;

  // Each rule may overrule those before it.
  give("short", shortAmong(sheet, answers, isRight));
  give("carried", carriedAmong(sheet, answers, isRight));
  give("repeated", repeatedAmong(sheet, answers, having("carried"), having("wrong")));
  give("trivial", trivialAmong(sheet, answers, isRight, having("carried")));
  give("unworked", unworkedAmong(sheet, verdicts));
  return verdicts;
}

/** Finds the answers that follow from the givens and from other right answers. */
function rightAmong(sheet, answers) {
  const { unit, tolerances } = sheet;
  const isRight = answers.map(() => false);
  while (true) {
    const results = workedUnderHabits(sheet, only(answers, isRight));
    const fits = (i) => {
      const tolerance = tolerances.right * unit + sheet.extraTolerance[i];
      if (isNear(answers, i, results, tolerance)) return true;
      const mayBeMistake = isNear(answers, i, sheet.knownWrongAnswers, tolerances.short * unit);
      return isRoundedShort(sheet, answers, i, results) && !mayBeMistake;
    };
    const undecided = [...answers.keys()].filter((i) => !isRight[i] && !Number.isNaN(answers[i]));
    const newlyRight = undecided.filter(fits);
    for (const i of newlyRight) isRight[i] = true;
    if (newlyRight.length === 0 || newlyRight.length === undecided.length) return isRight;
  }
}

/** Finds the answers that lack a decimal, and that a known mistake gives too. */
function shortAmong(sheet, answers, isRight) {
  return answers.map((_, i) => !isRight[i] && isRoundedShort(sheet, answers, i, [sheet.right]));
}

/** Finds the answers that are not right, but follow from the student's own earlier errors. */
function carriedAmong(sheet, answers, isRight) {
  const { unit, tolerances } = sheet;
  const tolerance = tolerances.carried * unit;
  const withErrors = workedUnderHabits(sheet, answers);
  const withoutErrors = workedUnderHabits(sheet, only(answers, isRight));

  // Some students keep all digits in the calculator, so that only their slips are as written.
  const noAnswers = answers.map(() => NaN);
  let slips = noAnswers;
  for (const habit of sheet.habits.filter((each) => !each.rounds)) {
    const isSlip = answers.map((_, i) => !isNear(answers, i, withErrors, tolerance));
    slips = only(answers, isSlip);
    withErrors.push(workedFrom(sheet, slips, habit));
    withoutErrors.push(workedFrom(sheet, noAnswers, habit));
  }

  // A slip may have had more digits than were written, so try half a unit to each side of it.
  const fromBelow = workedFrom(sheet, slips.map((slip) => slip - unit / 2));
  const fromAbove = workedFrom(sheet, slips.map((slip) => slip + unit / 2));
  return answers.map((answer, i) => {
    const follows =
      isNear(answers, i, withErrors, tolerance + sheet.extraTolerance[i]) ||
      (answer - fromBelow[i]) * (answer - fromAbove[i]) <= 0 ||
      isRoundedShort(sheet, answers, i, withErrors);
    const isAffected = withErrors.some((row, n) => {
      return Math.abs(row[i] - withoutErrors[n][i]) > unit / 4;
    });
    return follows && isAffected && !isRight[i];
  });
}

/** Finds the carried answers whose number also stands in two or more wrong blanks. */
function repeatedAmong(sheet, answers, isCarried, isWrong) {
  const wrongAnswers = answers.filter((_, i) => isWrong[i]);
  return answers.map((answer, i) => {
    if (!isCarried[i]) return false;
    return wrongAnswers.filter((wrong) => areSame(answer, wrong, sheet.unit)).length >= 2;
  });
}

/** Finds the carried answers for which the student's own errors left nothing to work out. */
function trivialAmong(sheet, answers, isRight, isCarried) {
  const { unit, tolerances, right } = sheet;
  const results = workedFrom(sheet, answers);

  /** Finds the blanks whose result would change if the chosen answers were put right. */
  function dependingOn(isChosen) {
    const corrected = answers.map((answer, i) => (isChosen(i) ? right[i] : answer));
    return workedFrom(sheet, corrected).map((result, i) => Math.abs(results[i] - result) > 1e-12);
  }

  function isAsFromZeros(i) {
    return [0, sheet.fromZeros[i]].some((fromZeros) => {
      const tolerance = Math.min(tolerances.short * unit, Math.abs(right[i] - fromZeros) / 5);
      return Math.abs(answers[i] - fromZeros) <= tolerance;
    });
  }

  // A wrong factor of 0 or ±1 turns a product into 0, or into a copy of its other factor.
  const isNewCopy = (i) => isCopy(sheet, answers, i) && !isCopy(sheet, right, i);
  const usesWrong0or1 = dependingOn((i) => [0, 1, -1].includes(answers[i]) && !isRight[i]);
  const isTrivial = answers.map((_, i) => {
    return isCarried[i] && usesWrong0or1[i] && (isAsFromZeros(i) || isNewCopy(i));
  });

  // A wrong number that is nearly 0 does the same. But to find a 0, as a relu's, does take work.
  const isWrong = (i) => !Number.isNaN(answers[i]) && !isRight[i] && !isCarried[i];
  const isWorked0 = (i) => answers[i] === 0 && results[i] === 0;
  const suspects = [...answers.keys()].filter((i) => {
    return isCarried[i] && isAsFromZeros(i) && !isWorked0(i);
  });
  while (true) {
    const usesError = dependingOn((i) => isWrong(i) || isTrivial[i]);
    const newlyTrivial = suspects.filter((i) => !isTrivial[i] && usesError[i]);
    if (newlyTrivial.length === 0) return isTrivial;
    for (const i of newlyTrivial) isTrivial[i] = true;
  }
}

/** Finds the answers that can be guessed, on a sheet where nearly all the others are wrong. */
function unworkedAmong(sheet, verdicts) {
  const earnsMark = verdicts.map((verdict) => verdict === "right" || verdict === "carried");
  const canBeGuessed = sheet.right.map((right, i) => {
    return right === 0 || right === 1 || Math.abs(right - sheet.fromZeros[i]) < 1e-12;
  });
  const worked = verdicts.filter((_, i) => earnsMark[i] && !canBeGuessed[i]).length;
  const failed = verdicts.filter((verdict, i) => !earnsMark[i] && verdict !== "blank").length;
  const showsNoWork = failed > sheet.failedPerWorked * (worked + 1);
  return verdicts.map((_, i) => showsNoWork && earnsMark[i] && canBeGuessed[i]);
}

/** Returns the chosen answers, with NaN in place of the others. */
function only(answers, isChosen) {
  return answers.map((answer, i) => (isChosen[i] ? answer : NaN));
}

/** Says whether answer `i` is near to that blank's number in any of the rows. */
function isNear(answers, i, rows, tolerance) {
  return rows.some((row) => Math.abs(answers[i] - row[i]) <= tolerance);
}

/** Says whether answer `i` is that blank's number in any row, to one decimal too few, and not 0. */
function isRoundedShort({ unit, tolerances }, answers, i, rows) {
  const tens = answers[i] / (10 * unit);
  const lacksLastDecimal = Math.abs(tens - Math.round(tens)) < 1e-6;
  return lacksLastDecimal && answers[i] !== 0 && isNear(answers, i, rows, tolerances.short * unit);
}

/** Says whether two numbers are the same, apart from their signs. */
function areSame(answer, number, unit) {
  return Math.abs(Math.abs(answer) - Math.abs(number)) < unit / 2;
}

/** Says whether answer `i` is 0, one of the givens, or one of the earlier answers. */
function isCopy(sheet, answers, i) {
  const earlier = [0, ...sheet.givens.flat(2), ...answers.slice(0, i)];
  return earlier.some((number) => areSame(answers[i], number, sheet.unit));
}
