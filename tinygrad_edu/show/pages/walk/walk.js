// Shows the steps that Python computed. Nothing here does arithmetic on the graph's numbers.

const { steps } = data;
const PLAY_MS = 1400;
const ROOM_FOR_KEY = matchMedia("(min-width: 721px) and (min-height: 850px)");
const EQUALS = byId("outcome").firstChild.outerHTML;

let current = 0;
let revealed = false;
let timer = null;

const isAsked = () => byId("guess").checked && !revealed;
const phaseOf = (index) => steps[index].section.split(":")[0];
const startsPhase = (index) => index === 0 || phaseOf(index) !== phaseOf(index - 1);
const phaseStarts = [...steps.keys()].filter(startsPhase);

// Showing a step

function showWords(step) {
  const isEnd = current === steps.length - 1 && !isAsked();
  const earlier = steps.slice(Math.max(0, current - 4), current).reverse();
  const asItem = (done) => `<li>${done.rule}${EQUALS}${done.result}</li>`;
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
    earlier: isAsked() || isEnd ? "" : earlier.map(asItem).join(""),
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
  byId("back").disabled = current === 0;
  byId("next").disabled = current === steps.length - 1 && !isAsked();
  if (byId("next").disabled) pause();
}

function show() {
  showWords(steps[current]);
  showControls(steps[current]);
  fitFormula();
  drawPicture(current, isAsked());
  const guess = byId("guess").checked ? 1 : null;
  address.write({ step: current ? current + 1 : null, guess, shown: revealed ? guess : null });
  address.write(viewInAddress());
}

// Stepping

function clearGuess() {
  byId("answer").value = "";
  byId("answer").ariaInvalid = false;
  byId("verdict").textContent = "";
}

function go(index) {
  current = clamp(index, 0, steps.length - 1);
  revealed = false;
  view.x = view.y = 0; // the view follows the step
  clearGuess();
  show();
}

function jump(index) {
  pause();
  go(index);
}

/** A part's first step in this phase, or its first of all. Further clicks go through the rest. */
function goToPart(id) {
  const own = stepsOf(id);
  if (own.includes(current)) jump(own[(own.indexOf(current) + 1) % own.length]);
  else if (own.length) jump(own.find((index) => phaseOf(index) === phaseOf(current)) ?? own[0]);
}

function goToAddress(state) {
  pause();
  byId("guess").checked = state.guess === "1";
  showKey(state.key ? state.key === "1" : ROOM_FOR_KEY.matches);
  readView(state);
  current = clamp((parseInt(state.step, 10) || 1) - 1, 0, steps.length - 1);
  revealed = state.shown === "1";
  clearGuess();
  show();
}

function reveal() {
  revealed = true;
  byId("answer").ariaInvalid = false;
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
  byId("answer").ariaInvalid = kind !== "right";
  if (kind === "right") reveal();
  else fitFormula();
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

function toggleKey() {
  showKey(byId("key").hidden);
  address.write({ key: byId("key").hidden ? 0 : 1 });
}

function listSteps() {
  const scratch = document.createElement("div");
  const plain = (html) => Object.assign(scratch, { innerHTML: html }).textContent;
  phaseStarts.forEach((start, i) => {
    const [name, end] = [plain(phaseOf(start)), phaseStarts[i + 1] ?? steps.length];
    const mark = document.createElement("button");
    mark.textContent = mark.title = name;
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
  fit,
  "zoom-in": () => zoomBy(1.3),
  "zoom-out": () => zoomBy(1 / 1.3),
  "key-toggle": toggleKey,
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
document.querySelector("main").classList.toggle("many-columns", columns.length > 6);
listSteps();
goToAddress(address.read());
address.onChange(goToAddress);
const resizing = new ResizeObserver(show);
resizing.observe(byId("picture"));
resizing.observe(document.querySelector("aside"));
