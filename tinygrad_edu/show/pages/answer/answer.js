// This script steps from blank to blank, shows the numbers that each needs, and hands the answers
// in. tutor/homework/online/answer_page.py writes its `data`. `at` is always a blank's position.

const boxes = data.blanks.map((_, at) => byId(`blank-${at}`)); // the fields to type in
const rows = boxes.map((box) => box.closest(".blank"));
const marker = window.newMarker?.(boxes); // only the practice page has one
const shownWords = boxes.map(() => "");
let current = 0; // the blank whose numbers and units are shown
let isAtTop = true; // the reader is at the givens, before the first blank
let beingTyped = null; // this blank may hold half a number, so it gets no remark yet

const isEmpty = (box) => /^[\s?-]*$/.test(box.value);
const isNumber = (box) => Number.isFinite(readNumber(box.value));

// Showing

/** Returns the positions of the givens, and of the answers, that the current blank needs. */
function currentNeeds() {
  const { needs } = data.blanks[current];
  if (needs) return needs;
  // Where the rule is for the student to know, a choice of numbers would give it away.
  const answered = [...boxes.keys()].filter((at) => at < current && !isEmpty(boxes[at]));
  return { givens: [...data.givens.keys()], answers: answered.reverse() };
}

/** Shows those numbers under the current blank, each as `symbol = number`. */
function showNeeds() {
  const labelled = (symbol, text) => {
    const span = document.createElement("span");
    span.innerHTML = symbol;
    span.append(` = ${text.replace(/^-/, "−")}`);
    return span;
  };
  const { givens, answers } = currentNeeds();
  byId("needs").replaceChildren(
    ...answers.map((at) => labelled(data.blanks[at].symbol, boxes[at].value.trim() || "?")),
    ...givens.map((at) => labelled(data.givens[at].symbol, data.givens[at].number)),
  );
}

/** Shows the remark under each blank, and the score. A form remarks only on what it cannot read. */
function showRemarks() {
  const remarks = marker?.remarks(beingTyped) ?? [];
  boxes.forEach((box, at) => {
    let { mark, words } = remarks[at] ?? { mark: "", words: "" };
    if (at !== beingTyped && !isEmpty(box) && !isNumber(box)) {
      mark = "unreadable";
      words = "That is not one plain number. Write it like -0.25 or 1/4.";
    }
    rows[at].className = `blank ${mark}`;
    rows[at].classList.toggle("current", at === current);
    box.setAttribute("aria-invalid", mark === "unreadable" || mark === "wrong");
    // Words that have not changed are left alone, or a screen reader would read them out again.
    if (shownWords[at] !== words) byId(`verdict-${at}`).innerHTML = words;
    shownWords[at] = words;
  });
  const answered = `${boxes.filter(isNumber).length} of ${boxes.length} answered`;
  byId("score").textContent = marker?.score(remarks) ?? answered;
}

function showBlank(at) {
  current = at;
  rows[at].querySelector(".question").after(byId("needs"));
  showNeeds();
  showRemarks();
  lightUp(data.blanks[at].units);
}

/** Scrolls to all of the current blank if there is room, and to its field in any case. */
function keepInView() {
  rows[current].scrollIntoView({ block: "nearest" });
  rows[current].querySelector(".question").scrollIntoView({ block: "nearest" });
  boxes[current].scrollIntoView({ block: "nearest" });
}

// Stepping

function goToBlank(at) {
  isAtTop = false;
  beingTyped = null;
  showBlank(at);
  keepInView();
  address.write({ blank: at + 1 });
}

function goToTop() {
  isAtTop = true;
  document.activeElement.blur();
  showBlank(0);
  byId("sheet").scrollTo(0, 0);
  address.write({ blank: null });
}

/** Goes to the blank that the page's address names. There, blanks are counted from 1. */
function goToAddress({ blank }) {
  const at = Number(blank) - 1;
  if (!boxes[at]) {
    goToTop();
    return;
  }
  document.activeElement.blur(); // or typing would go to a blank that is no longer in view
  goToBlank(at);
}

function stepTo(at) {
  if (at < 0) goToTop();
  else boxes[Math.min(at, boxes.length - 1)].focus();
}

const stepForward = () => stepTo(isAtTop ? 0 : current + 1);
const stepBack = () => stepTo(current - 1);

/** Enter moves on, unless there is something to say about this answer. */
function finishAnswer(at) {
  beingTyped = null;
  showRemarks();
  if (boxes[at].getAttribute("aria-invalid") === "true") keepInView();
  else if (at + 1 < boxes.length) boxes[at + 1].focus();
  else byId("download")?.focus();
}

// The buttons

function showHint() {
  marker.hint(current);
  boxes[current].focus();
  keepInView();
  byId(`hints-${current}`).lastElementChild?.scrollIntoView({ block: "nearest" });
}

/** Saves the file to hand in. tutor/homework/collecting/answer_file.py reads it. */
function downloadAnswers() {
  const file = { ...data.header };
  const name = byId("student").value.trim();
  if (name) file.name = name;
  const answered = boxes.filter((box) => box.value.trim());
  file.answers = Object.fromEntries(answered.map((box) => [box.name, box.value]));
  downloadJson(data.file, JSON.stringify(file, null, 1));
}

// Setting up

boxes.forEach((box, at) => {
  box.addEventListener("focus", () => goToBlank(at));
  box.addEventListener("beforeinput", () => {
    beingTyped = at;
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    finishAnswer(at);
  });
  box.addEventListener("blur", () => {
    beingTyped = null;
    showRemarks();
  });
});
shortcuts({ PageDown: stepForward, ArrowDown: stepForward, PageUp: stepBack, ArrowUp: stepBack });
if (marker) {
  byId("hint").addEventListener("click", showHint);
  byId("clear").addEventListener("click", marker.hideHints);
  shortcuts({ "?": showHint });
} else {
  byId("download").addEventListener("click", downloadAnswers);
}

savedWork.onChange(() => {
  showNeeds();
  showRemarks();
});
savedWork.start();
goToAddress(address.read());
address.onChange(goToAddress);
new ResizeObserver(() => {
  lightUp(data.blanks[current].units);
  if (document.activeElement === boxes[current]) keepInView();
}).observe(byId("sheet"));
