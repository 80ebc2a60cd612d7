// Moving from blank to blank, with the numbers that each needs, and handing the answers in.
const boxes = data.blanks.map((_, at) => byId(`blank-${at}`));
const rows = boxes.map((box) => box.closest(".blank"));
const isEmpty = (box) => /^[\s?-]*$/.test(box.value);
const marker = window.newMarker?.(boxes); // only the practice page has one
let current = 0;
let beingTyped = null; // half a number gets no remark

/** Under the current blank: the givens that it needs, and the student's own earlier answers. */
function showNeeds() {
  const chip = (symbol, text) => {
    const span = document.createElement("span");
    span.innerHTML = symbol;
    span.append(` = ${text.replace(/^-/, "−")}`);
    return span;
  };
  // Where the rule is for the student to know, a choice of numbers would give it away.
  const answered = [...boxes.keys()].filter((at) => at < current && !isEmpty(boxes[at]));
  const { givens, answers } = data.blanks[current].needs ?? { givens: [...data.givens.keys()], answers: answered.reverse() };
  byId("needs").replaceChildren(
    ...answers.map((at) => chip(data.blanks[at].symbol, boxes[at].value.trim() || "?")),
    ...givens.map((at) => chip(...data.givens[at])),
  );
}

function showRemarks() {
  const remarks = marker?.remarks(beingTyped) ?? [];
  boxes.forEach((box, at) => {
    const isUnreadable = at !== beingTyped && !isEmpty(box) && !Number.isFinite(readNumber(box.value));
    const [kind, words] = isUnreadable
      ? ["unreadable", "That is not one plain number. Write it like -0.25 or 1/4."]
      : (remarks[at] ?? ["", ""]);
    rows[at].className = `blank ${kind} ${at === current ? "current" : ""}`;
    box.setAttribute("aria-invalid", isUnreadable || kind === "wrong");
    const verdict = byId(`verdict-${at}`);
    // A screen reader would read out the same words again.
    if (verdict.words !== words) verdict.innerHTML = verdict.words = words;
  });
  const filled = boxes.filter((box) => Number.isFinite(readNumber(box.value))).length;
  byId("score").textContent = marker?.score(remarks) ?? `${filled} of ${boxes.length} answered`;
}

function goTo(at) {
  current = at;
  rows[at].querySelector(".question").after(byId("needs"));
  showNeeds();
  showRemarks();
  lightUp(data.blanks[at].units);
}

const keepInView = () => rows[current].scrollIntoView({ block: "nearest" });

boxes.forEach((box, at) => {
  box.addEventListener("beforeinput", () => (beingTyped = at));
  box.addEventListener("focus", () => {
    beingTyped = null;
    goTo(at);
    keepInView();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "ArrowUp") boxes[at - 1]?.focus();
    else if (event.key === "ArrowDown") boxes[at + 1]?.focus();
    else if (event.key === "?" && marker) byId("hint").click();
    else if (event.key === "Enter") {
      beingTyped = null;
      showRemarks();
      if (box.getAttribute("aria-invalid") === "true") keepInView();
      else (boxes[at + 1] ?? byId("download"))?.focus();
    } else return;
    event.preventDefault();
  });
  box.addEventListener("blur", () => {
    beingTyped = null;
    showRemarks();
  });
});

byId("download")?.addEventListener("click", () => {
  const answers = Object.fromEntries(boxes.filter((box) => box.value.trim()).map((box) => [box.name, box.value]));
  const name = byId("student").value.trim();
  const text = JSON.stringify({ ...data.header, ...(name && { name }), answers }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = data.file;
  link.click();
});
byId("hint")?.addEventListener("click", () => {
  marker.hint(current);
  boxes[current].focus();
  keepInView();
});

// A phone's keyboard covers the page without making it any smaller.
window.visualViewport.addEventListener("resize", () => {
  if (window.visualViewport.scale !== 1) return;
  document.body.style.height = `${window.visualViewport.height}px`;
  window.scrollTo(0, 0);
  lightUp(data.blanks[current].units);
  if (document.activeElement === boxes[current]) keepInView();
});
work.onChange(() => {
  showNeeds();
  showRemarks();
});
work.start();
goTo(0);
