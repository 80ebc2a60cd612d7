// Shows the steps that Python computed. Nothing here does arithmetic on the graph's numbers.

const { steps } = data;
const PLAY_MS = 1400;
const EQUALS = byId("outcome").firstChild.outerHTML;

let current = 0;
let revealed = false;
let timer = null;

const isAsked = () => byId("guess").checked && !revealed;
const phaseOf = (index) => steps[index].section.split(":")[0];
const phaseStarts = [...steps.keys()].filter((index) => !index || phaseOf(index) !== phaseOf(index - 1));

// Showing a step

function showWords(step) {
  const isEnd = current === steps.length - 1 && !isAsked();
  const earlier = steps.slice(Math.max(0, current - 4), current).reverse();
  const words = {
    section: step.section,
    rule: step.rule,
    working: step.working,
    caption: step.caption,
    about: isEnd ? "" : step.about,
    note: isEnd ? "" : step.note,
    // Each of these can hold the answer.
    result: isAsked() ? "" : step.result,
    remark: isAsked() ? step.hint : step.remark,
    earlier: isAsked() || isEnd ? "" : earlier.map((done) => `<li>${done.rule}${EQUALS}${done.result}</li>`).join(""),
    summary: isEnd ? `<h2>Summary</h2>${data.summary}` : "",
  };
  for (const [id, html] of Object.entries(words)) byId(id).innerHTML = html;
  for (const id of ["words", "question"]) byId(id).scrollTo(0, 0);
}

function showControls(step) {
  byId("asking").hidden = !byId("guess").checked;
  byId("reveal").hidden = byId("check").hidden = !isAsked();
  byId("answer").placeholder = step.count > 1 ? `${step.count} numbers, row by row` : "Your guess";
  byId("slider").value = byId("jump").value = current;
  byId("slider").setAttribute("aria-valuetext", `${current + 1}, ${byId("section").textContent}`);
  byId("counter").textContent = `${current + 1} / ${steps.length}`;
  const phase = phaseStarts.findLastIndex((start) => start <= current);
  [...byId("phases").children].forEach((mark, i) => mark.setAttribute("aria-current", i === phase));
  const ends = { back: current === 0, next: current === steps.length - 1 && !isAsked() };
  for (const [id, isOff] of Object.entries(ends)) {
    if (isOff) byId(id).blur(); // a disabled button would swallow the keys
    byId(id).disabled = isOff;
  }
  if (ends.next) pause();
}

/** Shrinks the formula, as far as the style allows, until it needs no scrolling. */
function squeezeFormula() {
  const overflows = (box) => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1;
  for (let percent = 100; percent >= 50; percent -= 5) {
    byId("formula").style.setProperty("--squeeze", percent / 100);
    if (![byId("question"), byId("outcome")].some(overflows)) break;
  }
}

function show() {
  showWords(steps[current]);
  showControls(steps[current]);
  squeezeFormula();
  paint(current, isAsked());
  follow(steps[current]);
  const guess = byId("guess").checked ? 1 : null;
  address.write({ step: current ? current + 1 : null, guess, shown: revealed ? guess : null });
}

// Stepping

function go(index, isRevealed = false) {
  current = Math.min(Math.max(index, 0), steps.length - 1);
  revealed = isRevealed;
  byId("answer").value = byId("verdict").textContent = "";
  show();
}

function jump(index) {
  pause();
  go(index);
}

/** A part's first step in this phase, or its first of all. Further clicks go through the rest. */
function goToPart(id) {
  const own = stepsOf(id);
  const first = own.find((index) => phaseOf(index) === phaseOf(current)) ?? own[0];
  if (own.length) jump(own.includes(current) ? own[(own.indexOf(current) + 1) % own.length] : first);
}

function goToAddress({ step, guess, shown }) {
  pause();
  byId("guess").checked = guess === "1";
  go((parseInt(step, 10) || 1) - 1, shown === "1");
}

function reveal() {
  revealed = true;
  if (!byId("verdict").matches(".right")) byId("verdict").textContent = "";
  show();
}

function next() {
  if (isAsked()) reveal();
  else if (current < steps.length - 1) go(current + 1);
}

function checkGuess() {
  const [kind, words] = verdictOn(byId("answer").value, steps[current]);
  Object.assign(byId("verdict"), { className: kind, textContent: words });
  if (kind === "right") reveal();
  else squeezeFormula();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (timer) return pause();
  if (byId("next").disabled) go(0);
  timer = setInterval(next, PLAY_MS);
  byId("play").textContent = "Pause";
}

// Controls

function showKey(isOpen) {
  byId("key").hidden = !isOpen;
  byId("key-toggle").setAttribute("aria-expanded", isOpen);
}

function listSteps() {
  const scratch = document.createElement("div");
  const plain = (html) => Object.assign(scratch, { innerHTML: html }).textContent;
  phaseStarts.forEach((start, i) => {
    const [name, end] = [plain(phaseOf(start)), phaseStarts[i + 1] ?? steps.length];
    const mark = Object.assign(document.createElement("button"), { textContent: name, title: name });
    mark.style.flex = `${end - start} 0 0`;
    mark.onclick = () => jump(start);
    byId("phases").append(mark);
    const group = Object.assign(document.createElement("optgroup"), { label: name });
    for (let index = start; index < end; index++) {
      group.append(new Option(`${index + 1}. ${steps[index].name.slice(0, 60)}`, index));
    }
    byId("jump").append(group);
  });
}

const actions = {
  back: () => jump(current - 1),
  next: () => {
    pause();
    next();
  },
  play: playOrPause,
  reveal,
  check: checkGuess,
  fit: () => fit(),
  "zoom-in": () => zoomBy(1.3),
  "zoom-out": () => zoomBy(1 / 1.3),
  "key-toggle": () => showKey(byId("key").hidden),
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
shortcuts({
  ArrowLeft: actions.back,
  PageUp: actions.back,
  ArrowRight: actions.next,
  PageDown: actions.next,
  Home: () => jump(0),
  End: () => jump(steps.length - 1),
  " ": playOrPause,
  Enter: reveal,
  g: () => byId("guess").click(),
  t: () => byId("answer").focus(),
  k: actions["key-toggle"],
  "+": actions["zoom-in"],
  "=": actions["zoom-in"],
  "-": actions["zoom-out"],
  0: actions.fit,
});
byId("guess").onchange = () => go(current);
byId("slider").max = steps.length - 1;
byId("slider").style.setProperty("--steps", steps.length);
byId("slider").oninput = byId("jump").onchange = (event) => jump(Number(event.target.value));
byId("answer").onfocus = pause;
byId("answer").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  if (isAsked() && event.target.value.trim()) checkGuess();
  else next();
};

document.querySelector("main").classList.toggle("matrices", data.hasMatrices);
showKey(matchMedia("(min-width: 721px) and (min-height: 481px)").matches);
listSteps();
goToAddress(address.read());
address.onChange(goToAddress);
new ResizeObserver(() => {
  refit(steps[current]);
  squeezeFormula();
}).observe(byId("picture"));
