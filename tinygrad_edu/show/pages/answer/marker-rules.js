// The rules of marking. They mirror tutor/homework/verdicts.py, function for function, and a test
// holds the two equal. A set of answers has NaN where there is none.
/* global following */

const only = (answers, which) => answers.map((x, i) => (which[i] ? x : NaN));
const isNearAny = (x, i, rows, tolerance) => rows.some((row) => Math.abs(x - row[i]) <= tolerance);
const isSame = (a, b, unit) => Math.abs(Math.abs(a) - Math.abs(b)) < unit / 2;
const underHabits = (sheet, answers) => sheet.habits.map((habit) => following(sheet, answers, habit));

function isRoundedShort({ unit, room }, x, i, rows) {
  const tens = x / (10 * unit);
  return x !== 0 && Math.abs(tens - Math.round(tens)) < 1e-6 && isNearAny(x, i, rows, room.short * unit);
}

function rightAmong(sheet, answers) {
  const { unit, room } = sheet;
  let isRight = answers.map(() => false);
  for (;;) {
    const [before, results] = [isRight, underHabits(sheet, only(answers, isRight))];
    isRight = answers.map(
      (x, i) =>
        before[i] ||
        isNearAny(x, i, results, room.right * unit + sheet.extraRoom[i]) ||
        (isRoundedShort(sheet, x, i, results) && !isNearAny(x, i, sheet.lookalikes, room.short * unit)),
    );
    if (isRight.every((is, i) => is === before[i])) return isRight;
    if (isRight.every((is, i) => is || Number.isNaN(answers[i]))) return isRight;
  }
}

function carriedAmong(sheet, answers, isRight) {
  const { unit, room } = sheet;
  const nothing = answers.map(() => NaN);
  const [fromRight, fromAll] = [underHabits(sheet, only(answers, isRight)), underHabits(sheet, answers)];
  let slips;
  for (const habit of sheet.habits.filter((habit) => !habit.rounds)) {
    slips = answers.map((x, i) => (isNearAny(x, i, fromAll, room.carried * unit) ? NaN : x));
    fromAll.push(following(sheet, slips, habit));
    fromRight.push(following(sheet, nothing, habit));
  }
  const [low, high] = [-unit / 2, unit / 2].map((half) => following(sheet, slips.map((x) => x + half)));
  return answers.map((x, i) => {
    const follows =
      isNearAny(x, i, fromAll, room.carried * unit + sheet.extraRoom[i]) ||
      (x - low[i]) * (x - high[i]) <= 0 ||
      isRoundedShort(sheet, x, i, fromAll);
    const isAffected = fromAll.some((row, n) => Math.abs(row[i] - fromRight[n][i]) > unit / 4);
    return follows && isAffected && !isRight[i];
  });
}

function trivialAmong(sheet, answers, isRight, isCarried) {
  const { unit, room, right } = sheet;
  const result = following(sheet, answers);
  const uses = (which) => {
    const mended = following(sheet, answers.map((x, i) => (which(i) ? right[i] : x)));
    return mended.map((x, i) => Math.abs(result[i] - x) > 1e-12);
  };
  const givens = [0, ...sheet.givens.flat(2)];
  const isCopy = (numbers, i) => [...givens, ...numbers.slice(0, i)].some((x) => isSame(numbers[i], x, unit));
  const isIdle = answers.map((x, i) =>
    [0, sheet.fromZeros[i]].some((idle) => Math.abs(x - idle) <= Math.min(room.short * unit, Math.abs(right[i] - idle) / 5)),
  );
  const uses0or1 = uses((i) => [0, 1, -1].includes(answers[i]) && !isRight[i]);
  const isTrivial = isCarried.map((is, i) => is && uses0or1[i] && (isIdle[i] || (isCopy(answers, i) && !isCopy(right, i))));
  const isWrong = answers.map((x, i) => !Number.isNaN(x) && !isRight[i] && !isCarried[i]);
  const isFound = (i) => answers[i] === 0 && result[i] === 0;
  for (;;) {
    const usesSlip = uses((i) => isWrong[i] || isTrivial[i]);
    const more = [...answers.keys()].filter((i) => isCarried[i] && isIdle[i] && !isFound(i) && !isTrivial[i] && usesSlip[i]);
    if (!more.length) return isTrivial;
    for (const i of more) isTrivial[i] = true;
  }
}

/** For each blank: "right", "carried", "wrong", "blank", or one of the sheet's `reasons`. */
function unworkedAmong({ right, fromZeros, failedPerWorked }, verdicts) {
  const earns = verdicts.map((verdict) => verdict === "right" || verdict === "carried");
  const isFree = right.map((x, i) => x === 0 || x === 1 || Math.abs(x - fromZeros[i]) < 1e-12);
  const worked = earns.filter((does, i) => does && !isFree[i]).length;
  const failed = earns.filter((does, i) => !does && verdicts[i] !== "blank").length;
  return earns.map((does, i) => does && isFree[i] && failed > failedPerWorked * (worked + 1));
}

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
  const isRepeated = answers.map((x, i) => isCarried[i] && wrong.filter((y) => isSame(x, y, sheet.unit)).length > 1);
  const isTrivial = trivialAmong(sheet, answers, isRight, isCarried.map((is, i) => is && !isRepeated[i]));
  const soFar = verdicts.map((verdict, i) => (isTrivial[i] ? "trivial" : isRepeated[i] ? "repeated" : verdict));
  const isUnworked = unworkedAmong(sheet, soFar);
  return soFar.map((verdict, i) => (isUnworked[i] ? "unworked" : verdict));
}

/** As in marking.py, `1,234` is read in whichever way is nearer to the right answer. */
function answersOf(sheet, texts) {
  return texts.map((text, i) => {
    const x = readNumber(text);
    if (!Number.isFinite(x)) return NaN;
    const mayBeThousands = /^\s*\D?[1-9]\d{0,2},\d{3}\s*$/.test(text);
    return mayBeThousands && Math.abs(1000 * x - sheet.right[i]) < Math.abs(x - sheet.right[i]) ? 1000 * x : x;
  });
}
