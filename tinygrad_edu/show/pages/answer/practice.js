// Looks each typed answer up among the ranges that Python has worked out.
const boxes = [...document.querySelectorAll("#sheet input")];
const footer = document.querySelector("footer"); // a blank's name may be any word, even "score"
const saved = memory(`tinygrad_edu practice ${data.stamp}`);
const shown = new Map(); // the words under each box
const isWithin = (x, [value, tolerance]) => Math.abs(x - value) <= tolerance * (1 + 1e-6);

function verdictOn(box) {
  if (!box.value.trim()) return ["", ""];
  const x = readNumber(box.value);
  if (!Number.isFinite(x)) return ["wrong", "That is not one plain number. Write it like -0.25 or 1/4."];
  const { right, mistakes } = data.blanks[box.name];
  if (isWithin(x, right)) return ["right", "✓ Right."];
  const causes = mistakes.filter((span) => isWithin(x, span)).flatMap((span) => span[2]);
  if (causes.length) {
    return ["wrong", `✗ Perhaps, here or earlier, ${causes.map((cause) => data.advice[cause]).join(" Or: ")}`];
  }
  const earlier = boxes.slice(0, boxes.indexOf(box)).find((other) => other.parentNode.matches(".wrong"));
  return ["wrong", earlier ? `✗ Mend ${earlier.name} first: this may only follow from it.` : "✗ Not right yet."];
}

function check() {
  for (const box of boxes) {
    const [kind, words] = verdictOn(box);
    box.parentNode.className = `blank ${kind}`;
    box.setAttribute("aria-invalid", kind === "wrong");
    // A screen reader would read out the same words again.
    if (shown.get(box) !== words) box.nextElementSibling.innerHTML = words;
    shown.set(box, words);
  }
  footer.querySelector("#score").textContent = `${document.querySelectorAll(".right").length} of ${boxes.length} right`;
}

const keep = () => saved.write(Object.fromEntries(boxes.map((box) => [box.name, box.value])));
boxes.forEach((box, i) => {
  box.value = saved.read()[box.name] ?? "";
  box.addEventListener("input", keep);
  box.addEventListener("change", check);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    check();
    if (!box.parentNode.matches(".wrong")) boxes[i + 1]?.focus();
  });
});
footer.querySelector("#clear").addEventListener("click", () => {
  for (const box of boxes) box.value = "";
  keep();
  check();
  boxes[0].focus();
});
check();
