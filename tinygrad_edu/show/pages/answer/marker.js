// The marker turns the form into the practice page: it remarks on each answer, and gives hints.
/* global verdictsFor, workedFrom */

/** Returns the marker for these fields. answer.js calls this if the page has it. */
window.newMarker = (boxes) => {
  const sheet = window.markedSheet;
  const savedHints = memory(`tinygrad_edu hints ${data.key}`, "sessionStorage");
  let hintCounts = savedHints.read(); // for each blank, how many of its hints are shown
  let latest = {}; // marking takes a while, so the same answers are not marked twice

  function showHints() {
    for (const [at, hints] of sheet.hints.entries()) {
      const list = byId(`hints-${at}`);
      for (const hint of hints.slice(list.childElementCount, hintCounts[at] ?? 0)) {
        list.insertAdjacentHTML("beforeend", `<p>${hint}</p>`);
      }
    }
    savedHints.write(hintCounts);
  }

  showHints();
  return {
    /** Returns a remark for each blank. The one that is being typed counts as empty. */
    remarks(beingTyped) {
      const texts = boxes.map((box, at) => (at === beingTyped ? "" : box.value));
      const key = JSON.stringify(texts);
      if (key !== latest.key) latest = { key, remarks: remarksOn(sheet, texts) };
      return latest.remarks;
    },

    /** Returns the score in words. */
    score(remarks) {
      const count = (mark) => remarks.filter((remark) => remark.mark === mark).length;
      const right = `${count("right")} of ${boxes.length} right`;
      return count("carried") ? `${right}, ${count("carried")} carried` : right;
    },

    /** Shows a blank's next hint: first the rule, then its numbers, and then the answer. */
    hint(at) {
      hintCounts[at] = (hintCounts[at] ?? 0) + 1;
      showHints();
    },

    hideHints() {
      hintCounts = {};
      for (const at of boxes.keys()) byId(`hints-${at}`).replaceChildren();
      showHints();
    },
  };
};

/** Returns for each blank its `mark`, and the `words` to show under it. */
function remarksOn(sheet, texts) {
  const answers = readAnswers(sheet, texts);
  const verdicts = verdictsFor(sheet, answers);
  const results = verdicts.includes("wrong") ? resultsFrom(sheet, answers) : null;
  return verdicts.map((verdict, at) => {
    switch (verdict) {
      case "blank":
        return { mark: "", words: "" };
      case "right":
        return { mark: "right", words: "✓ Right." };
      case "carried":
        return { mark: "carried", words: "↳ This follows from your earlier answers." };
      case "wrong":
        return { mark: "wrong", words: `✗ ${adviceAt(sheet, answers, at, results)}` };
      default:
        return { mark: "wrong", words: `✗ No mark: ${sheet.reasons[verdict]}.` };
    }
  });
}

/**
 * Returns the number in each text, or NaN. Its twin is `read_answers` in tutor/homework/marking/
 * reading.py. `1,234` is read as 1.234 or as 1234, whichever is nearer to the right answer.
 */
function readAnswers(sheet, texts) {
  return texts.map((text, at) => {
    const number = readNumber(text); // this is in shell/numbers.js
    if (!Number.isFinite(number)) return NaN;
    const right = sheet.right[at];
    const mayBeThousands = /^\s*\D?[1-9]\d{0,2},\d{3}\s*$/.test(text);
    const areThousandsNearer = Math.abs(1000 * number - right) < Math.abs(number - right);
    return mayBeThousands && areThousandsNearer ? 1000 * number : number;
  });
}

/** Works each blank from the student's earlier answers: by the right rules, and with each slip. */
function resultsFrom(sheet, answers) {
  const slips = sheet.slips.map((slip) => {
    return { ...slip, results: workedFrom(sheet, answers, {}, slip.formulas) };
  });
  return { byRightRules: workedFrom(sheet, answers), slips };
}

/** Returns what to say about a wrong answer. */
function adviceAt(sheet, answers, at, results) {
  const inWords = (causes) => causes.map((cause) => sheet.advice[cause]).join(" Or perhaps ");
  const inThisStep = causesInThisStep(sheet, answers, at, results);
  if (inThisStep.length) return `Perhaps ${inWords(inThisStep)}`;
  const inAnyStep = causesInAnyStep(sheet, answers[at], at);
  if (inAnyStep.length) return `Perhaps, here or earlier, ${inWords(inAnyStep)}`;
  return "Not right yet. Press Hint if you are stuck.";
}

/** Finds the known mistakes that lead from the student's earlier answers to this wrong one. */
function causesInThisStep(sheet, answers, at, { byRightRules, slips }) {
  const agree = (a, b) => agreeClosely(sheet, a, b);
  if (agree(byRightRules[at], answers[at])) return [];

  // A slip is likelier if it also gives the other answers that it would change.
  // After that, it is likelier if it is a common one.
  const givesOtherAnswers = ({ results }) => answers.every((answer, i) => {
    return Number.isNaN(answer) || agree(results[i], byRightRules[i]) || agree(results[i], answer);
  });
  let likeliest = slips.filter(({ results }) => agree(results[at], answers[at]));
  for (const isLikelier of [givesOtherAnswers, (slip) => slip.isCommon]) {
    if (likeliest.some(isLikelier)) likeliest = likeliest.filter(isLikelier);
  }
  return [...new Set(likeliest.map((slip) => slip.cause))];
}

/** Finds the known mistakes that lead from the givens to this answer, whatever else is typed. */
function causesInAnyStep(sheet, answer, at) {
  const givesIt = ({ answers }) => {
    const isWrong = !agreeClosely(sheet, answers[at], sheet.right[at]);
    return isWrong && agreeClosely(sheet, answers[at], answer);
  };
  return sheet.mistaken.filter(givesIt).map((mistake) => mistake.cause);
}

/** Says whether two numbers differ by no more than a carried answer may. */
function agreeClosely(sheet, a, b) {
  return Math.abs(a - b) <= sheet.tolerances.carried * sheet.unit;
}
