// The rules of marking. They mirror tutor/homework/marking/rules.py, which gives the reasons, and a
// test holds the two equal. A set of answers has NaN where there is none.
/* global following */

const only = (answers, which) => answers.map((x, i) => (which[i] ? x : NaN));
const isNearAny = (x, i, rows, tolerance) => rows.some((row) => Math.abs(x - row[i]) <= tolerance);
const isSameButForSign = (a, b, unit) => Math.abs(Math.abs(a) - Math.abs(b)) < unit / 2;
const underHabits = (sheet, answers) => sheet.habits.map((each) => following(sheet, answers, each));

/** Whether answer `i` is the one in any of the rows, rounded to one decimal too few. */
function isRoundedShort({ unit, room }, x, i, rows) {
  const tens = x / (10 * unit);
  const isShort = x !== 0 && Math.abs(tens - Math.round(tens)) < 1e-6;
  return isShort && isNearAny(x, i, rows, room.short * unit);
}

/** Each right answer is rounded in the learner's own way, which may make further ones right. */
function rightAmong(sheet, answers) {
  const { unit, room } = sheet;
  const isRight = answers.map(() => false);
  while (true) {
    const results = underHabits(sheet, only(answers, isRight));
    const fits = (x, i) => {
      if (isNearAny(x, i, results, room.right * unit + sheet.extraRoom[i])) return true;
      const looksLikeMistake = isNearAny(x, i, sheet.lookalikes, room.short * unit);
      return isRoundedShort(sheet, x, i, results) && !looksLikeMistake;
    };
    const open = [...answers.keys()].filter((i) => !isRight[i] && !Number.isNaN(answers[i]));
    const more = open.filter((i) => fits(answers[i], i));
    for (const i of more) isRight[i] = true;
    if (more.length === 0 || more.length === open.length) return isRight;
  }
}

/** The answers that follow from the learner's own, where an earlier error changes the result. */
function carriedAmong(sheet, answers, isRight) {
  const { unit, room } = sheet;
  const nothing = answers.map(() => NaN);
  const fromRight = underHabits(sheet, only(answers, isRight));
  const fromAll = underHabits(sheet, answers);
  let slips;
  for (const habit of sheet.habits.filter((each) => !each.rounds)) {
    slips = answers.map((x, i) => (isNearAny(x, i, fromAll, room.carried * unit) ? NaN : x));
    fromAll.push(following(sheet, slips, habit));
    fromRight.push(following(sheet, nothing, habit));
  }
  // A slip has hidden digits too.
  const low = following(sheet, slips.map((x) => x - unit / 2));
  const high = following(sheet, slips.map((x) => x + unit / 2));
  return answers.map((x, i) => {
    const follows =
      isNearAny(x, i, fromAll, room.carried * unit + sheet.extraRoom[i]) ||
      (x - low[i]) * (x - high[i]) <= 0 ||
      isRoundedShort(sheet, x, i, fromAll);
    const isAffected = fromAll.some((row, n) => Math.abs(row[i] - fromRight[n][i]) > unit / 4);
    return follows && isAffected && !isRight[i];
  });
}

/** Whether number `i` is one of the givens, or an earlier one of the numbers. */
function isCopy(sheet, numbers, i) {
  const earlier = [0, ...sheet.givens.flat(2), ...numbers.slice(0, i)];
  return earlier.some((x) => isSameButForSign(numbers[i], x, sheet.unit));
}

/** The carried answers whose steps the learner's own errors have emptied of work. */
function trivialAmong(sheet, answers, isRight, isCarried) {
  const { unit, room, right } = sheet;
  const result = following(sheet, answers);

  /** The steps that would give another result if the answers that `isMeant` were put right. */
  const stepsUsing = (isMeant) => {
    const mended = following(sheet, answers.map((x, i) => (isMeant(i) ? right[i] : x)));
    return mended.map((x, i) => Math.abs(result[i] - x) > 1e-12);
  };
  const isIdle = (i) => [0, sheet.fromZeros[i]].some((idle) => {
    const tolerance = Math.min(room.short * unit, Math.abs(right[i] - idle) / 5);
    return Math.abs(answers[i] - idle) <= tolerance;
  });
  const isNewCopy = (i) => isCopy(sheet, answers, i) && !isCopy(sheet, right, i);
  const uses0or1 = stepsUsing((i) => [0, 1, -1].includes(answers[i]) && !isRight[i]);
  const isTrivial = answers.map((_, i) => {
    return isCarried[i] && uses0or1[i] && (isIdle(i) || isNewCopy(i));
  });

  // A wrong number that is nearly 0 does the same. But to find a 0, as a relu's, does take work.
  const isWrong = (i) => !Number.isNaN(answers[i]) && !isRight[i] && !isCarried[i];
  const isFound = (i) => answers[i] === 0 && result[i] === 0;
  const suspects = [...answers.keys()].filter((i) => isCarried[i] && isIdle(i) && !isFound(i));
  while (true) {
    const usesSlip = stepsUsing((i) => isWrong(i) || isTrivial[i]);
    const more = suspects.filter((i) => !isTrivial[i] && usesSlip[i]);
    if (more.length === 0) return isTrivial;
    for (const i of more) isTrivial[i] = true;
  }
}

/** Answers that are right without arithmetic, as behind a relu that is off, amid wrong ones. */
function unworkedAmong({ right, fromZeros, failedPerWorked }, verdicts) {
  const earns = (i) => verdicts[i] === "right" || verdicts[i] === "carried";
  const isFree = right.map((x, i) => x === 0 || x === 1 || Math.abs(x - fromZeros[i]) < 1e-12);
  const worked = verdicts.filter((_, i) => earns(i) && !isFree[i]).length;
  const failed = verdicts.filter((verdict, i) => !earns(i) && verdict !== "blank").length;
  const showsNoWork = failed > failedPerWorked * (worked + 1);
  return verdicts.map((_, i) => showsNoWork && earns(i) && isFree[i]);
}

/** For each blank: "right", "carried", "wrong", "blank", or one of the sheet's `reasons`. */
function verdictsFor(sheet, answers) {
  const isRight = rightAmong(sheet, answers);
  const isCarried = carriedAmong(sheet, answers, isRight);
  const verdicts = answers.map((x, i) => {
    if (Number.isNaN(x)) return "blank";
    if (isRight[i]) return "right";
    if (isCarried[i]) return "carried";
    return isRoundedShort(sheet, x, i, [sheet.right]) ? "short" : "wrong";
  });
  const wrong = answers.filter((_, i) => verdicts[i] === "wrong");
  answers.forEach((x, i) => {
    const repeats = wrong.filter((y) => isSameButForSign(x, y, sheet.unit)).length;
    if (isCarried[i] && repeats > 1) {
      verdicts[i] = "repeated";
      isCarried[i] = false;
    }
  });
  trivialAmong(sheet, answers, isRight, isCarried).forEach((isTrivial, i) => {
    if (isTrivial) verdicts[i] = "trivial";
  });
  const isUnworked = unworkedAmong(sheet, verdicts);
  return verdicts.map((verdict, i) => (isUnworked[i] ? "unworked" : verdict));
}

/** As in marking.py, `1,234` is read in whichever way is nearer to the right answer. */
function answersOf(sheet, texts) {
  return texts.map((text, i) => {
    const x = readNumber(text);
    if (!Number.isFinite(x)) return NaN;
    const mayBeThousands = /^\s*\D?[1-9]\d{0,2},\d{3}\s*$/.test(text);
    const areThousandsNearer = Math.abs(1000 * x - sheet.right[i]) < Math.abs(x - sheet.right[i]);
    return mayBeThousands && areThousandsNearer ? 1000 * x : x;
  });
}
