// What the practice page says about each answer, and its hints.
/* global answersOf, following, verdictsFor */

const isCloseTo = (sheet, a, b) => Math.abs(a - b) <= sheet.room.carried * sheet.unit;

/** What the learner's own answers lead to: by the right rules, and under each known mistake. */
function resultsFrom(sheet, answers) {
  const slips = sheet.slips.map((slip) => {
    return { ...slip, found: following(sheet, answers, {}, slip.formulas) };
  });
  return { right: following(sheet, answers), slips };
}

/** The known mistakes that make this wrong answer of the learner's own earlier ones. */
function causesAt(sheet, answers, at, results) {
  const isNear = (a, b) => isCloseTo(sheet, a, b);
  if (isNear(results.right[at], answers[at])) return [];
  const fitsAll = ({ found }) => answers.every((answer, i) => {
    return Number.isNaN(answer) || isNear(found[i], results.right[i]) || isNear(found[i], answer);
  });
  // A mistake is likelier if it also gives the other answers that it would change, and after
  // that, if it is a common one.
  let likeliest = results.slips.filter(({ found }) => isNear(found[at], answers[at]));
  for (const isLikelier of [fitsAll, (slip) => slip.isCommon]) {
    if (likeliest.some(isLikelier)) likeliest = likeliest.filter(isLikelier);
  }
  return [...new Set(likeliest.map((slip) => slip.advice))];
}

/** The known mistakes that give this number in work on paper, which may not be the work typed. */
function causesOnPaper(sheet, answer, at) {
  const gives = ({ found }) => {
    return isCloseTo(sheet, found[at], answer) && !isCloseTo(sheet, found[at], sheet.right[at]);
  };
  return sheet.mistaken.filter(gives).map((mistake) => mistake.advice);
}

function adviceAt(sheet, answers, at, results) {
  const inWords = (causes) => causes.map((cause) => sheet.advice[cause]).join(" Or perhaps ");
  const here = causesAt(sheet, answers, at, results);
  if (here.length) return `Perhaps ${inWords(here)}`;
  const onPaper = causesOnPaper(sheet, answers[at], at);
  if (onPaper.length) return `Perhaps, here or earlier, ${inWords(onPaper)}`;
  return "Not right yet. Press Hint if you are stuck.";
}

/** For each blank, its mark and the words to go with it. */
function remarksOn(sheet, texts) {
  const answers = answersOf(sheet, texts);
  const marks = verdictsFor(sheet, answers);
  const results = marks.includes("wrong") ? resultsFrom(sheet, answers) : null;
  return marks.map((mark, at) => {
    if (mark === "blank") return ["", ""];
    if (mark === "right") return [mark, "✓ Right."];
    if (mark === "carried") return [mark, "↳ This follows from your earlier answers."];
    if (mark === "wrong") return [mark, `✗ ${adviceAt(sheet, answers, at, results)}`];
    return ["wrong", `✗ No mark: ${sheet.reasons[mark]}.`];
  });
}

window.newMarker = (boxes) => {
  const sheet = window.markedSheet;
  const savedHints = memory(`tinygrad_edu hints ${data.key}`, "sessionStorage");
  let hintCounts = savedHints.read(); // how many are shown, by the blank's place
  let latest = {}; // marking takes a while, so the same answers are not marked twice

  function showHints() {
    sheet.hints.forEach((hints, at) => {
      const list = byId(`hints-${at}`);
      for (const hint of hints.slice(list.childElementCount, hintCounts[at] ?? 0)) {
        list.insertAdjacentHTML("beforeend", `<p>${hint}</p>`);
      }
    });
    savedHints.write(hintCounts);
  }

  showHints();
  return {
    remarks(beingTyped) {
      const texts = boxes.map((box, at) => (at === beingTyped ? "" : box.value));
      const key = JSON.stringify(texts);
      if (key !== latest.key) latest = { key, remarks: remarksOn(sheet, texts) };
      return latest.remarks;
    },

    score(remarks) {
      const count = (mark) => remarks.filter(([kind]) => kind === mark).length;
      const right = `${count("right")} of ${boxes.length} right`;
      return count("carried") ? `${right}, ${count("carried")} carried` : right;
    },

    /** One more step: the rule, then its numbers, then the answer. */
    hint(at) {
      hintCounts[at] = (hintCounts[at] ?? 0) + 1;
      showHints();
    },

    hideHints() {
      hintCounts = {};
      boxes.forEach((_, at) => byId(`hints-${at}`).replaceChildren());
      showHints();
    },
  };
};
