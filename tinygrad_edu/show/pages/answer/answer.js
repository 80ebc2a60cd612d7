// Stepping from blank to blank, with the numbers that each needs, and handing the answers in.

const boxes = data.blanks.map((_, at) => byId(`blank-${at}`));
const rows = boxes.map((box) => box.closest(".blank"));
const marker = window.newMarker?.(boxes); // only the practice page has one
const shownRemarks = boxes.map(() => "");
let current = 0;
let isAtTop = true; // the reader is at the givens, before the first blank
let beingTyped = null; // half a number gets no remark

const isEmpty = (box) => /^[\s?-]*$/.test(box.value);
const isNumber = (box) => Number.isFinite(readNumber(box.value));

// Showing

/** The places of the givens, and of the student's own answers, that the current blank needs. */
function currentNeeds() {
  const { needs } = data.blanks[current];
  if (needs) return needs;
  // Where the rule is for the student to know, a choice of numbers would give it away.
  const answered = [...boxes.keys()].filter((at) => at < current && !isEmpty(boxes[at]));
  return { givens: [...data.givens.keys()], answers: answered.reverse() };
}

function showNeeds() {
  const chip = (symbol, text) => {
    const span = document.createElement("span");
    span.innerHTML = symbol;
    span.append(` = ${text.replace(/^-/, "−")}`);
    return span;
  };
  const { givens, answers } = currentNeeds();
  byId("needs").replaceChildren(
    ...answers.map((at) => chip(data.blanks[at].symbol, boxes[at].value.trim() || "?")),
    ...givens.map((at) => chip(...data.givens[at])),
  );
}

function showRemarks() {
  const remarks = marker?.remarks(beingTyped) ?? [];
  boxes.forEach((box, at) => {
    let [kind, words] = remarks[at] ?? ["", ""];
    if (at !== beingTyped && !isEmpty(box) && !isNumber(box)) {
      kind = "unreadable";
      words = "That is not one plain number. Write it like -0.25 or 1/4.";
    }
    rows[at].className = `blank ${kind}`;
    rows[at].classList.toggle("current", at === current);
    box.setAttribute("aria-invalid", kind === "unreadable" || kind === "wrong");
    // A screen reader would read out the same words again.
    if (shownRemarks[at] !== words) byId(`verdict-${at}`).innerHTML = words;
    shownRemarks[at] = words;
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

/** All of the current blank if there is room, and its field in any case. */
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
  else (boxes[at + 1] ?? byId("download"))?.focus();
}

// The buttons

function showHint() {
  marker.hint(current);
  boxes[current].focus();
  keepInView();
  byId(`hints-${current}`).lastElementChild?.scrollIntoView({ block: "nearest" });
}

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

work.onChange(() => {
  showNeeds();
  showRemarks();
});
work.start();
goToAddress(address.read());
address.onChange(goToAddress);
new ResizeObserver(() => {
  lightUp(data.blanks[current].units);
  if (document.activeElement === boxes[current]) keepInView();
}).observe(byId("sheet"));
