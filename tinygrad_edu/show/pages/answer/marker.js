// What the practice page says about each answer, and its hints.
/* global answersOf, following, verdictsFor */

const isCloseTo = (sheet, a, b) => Math.abs(a - b) <= sheet.room.carried * sheet.unit;

/** The known mistakes that make this wrong answer of the learner's own earlier ones. */
function causesAt(sheet, answers, at, results) {
  const isNear = (a, b) => isCloseTo(sheet, a, b);
  if (isNear(results.right[at], answers[at])) return [];
  const fitting = results.slips.filter(({ found }) => isNear(found[at], answers[at]));
  // A mistake is likelier if it also gives the other answers that it would change.
  const fitsAll = ({ found }) =>
    answers.every((x, i) => Number.isNaN(x) || isNear(found[i], results.right[i]) || isNear(found[i], x));
  const rank = (slip) => 2 * fitsAll(slip) + slip.isCommon;
  const best = Math.max(...fitting.map(rank));
  return [...new Set(fitting.filter((slip) => rank(slip) === best).map((slip) => slip.advice))];
}

window.newMarker = (boxes) => {
  const sheet = window.markedSheet;
  const hintsShown = boxes.map(() => 0);
  let last = {};

  function remarksOn(texts) {
    const answers = answersOf(sheet, texts);
    const marks = verdictsFor(sheet, answers);
    const results = marks.includes("wrong") && {
      right: following(sheet, answers),
      slips: sheet.slips.map((slip) => ({ ...slip, found: following(sheet, answers, {}, slip.formulas) })),
    };
    return marks.map((mark, at) => {
      if (mark === "blank") return ["", ""];
      if (mark === "right") return [mark, "✓ Right."];
      if (mark === "carried") return [mark, "↳ This follows from your earlier answers."];
      if (mark !== "wrong") return ["wrong", `✗ No mark: ${sheet.reasons[mark]}.`];
      const causes = causesAt(sheet, answers, at, results).map((cause) => sheet.advice[cause]);
      if (causes.length) return [mark, `✗ Perhaps ${causes.join(" Or perhaps ")}`];
      // The number may come from work on paper that is not the work typed above.
      const earlier = sheet.mistaken.filter(({ found }) => isCloseTo(sheet, found[at], answers[at]));
      const advice = earlier.filter(({ found }) => !isCloseTo(sheet, found[at], sheet.right[at])).map((each) => sheet.advice[each.advice]);
      if (advice.length) return [mark, `✗ Perhaps, here or earlier, ${advice.join(" Or perhaps ")}`];
      return [mark, "✗ Not right yet. Press Hint if you are stuck."];
    });
  }

  return {
    /** For each blank, its mark and the words to go with it. */
    remarks(beingTyped) {
      const texts = boxes.map((box, at) => (at === beingTyped ? "" : box.value));
      const key = JSON.stringify(texts);
      if (key !== last.key) last = { key, remarks: remarksOn(texts) };
      return last.remarks;
    },
    score(remarks) {
      const count = (mark) => remarks.filter(([kind]) => kind === mark).length;
      return `${count("right")} of ${boxes.length} right${count("carried") ? `, ${count("carried")} carried` : ""}`;
    },
    /** One more step: the rule, then its numbers, then the answer. */
    hint(at) {
      const hint = sheet.hints[at][hintsShown[at]++];
      if (hint) byId(`hints-${at}`).insertAdjacentHTML("beforeend", `<p>${hint}</p>`);
    },
  };
};
