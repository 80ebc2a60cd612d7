// This goes through the steps that Python computed. It only shows their numbers.

const { steps } = data;
const PLAY_MS = 1400;
const ROOM_FOR_LEGEND = matchMedia("(min-width: 721px) and (min-height: 850px)");
const EQUALS = byId("outcome").firstChild.outerHTML;
const MOST_EARLIER_STEPS = 4; // listed under the formula
const ZOOM_STEP = 1.3;

let current = 0; // the index of the step on show
let revealed = false; // whether its result has been guessed or asked for
let timer = null; // runs while the steps play

const isAsked = () => byId("guess").checked && !revealed;
// A phase, such as "Error signals", is what a section's heading has before any colon.
const phaseOf = (index) => steps[index].section.split(":")[0];
const startsPhase = (index) => index === 0 || phaseOf(index) !== phaseOf(index - 1);
const phaseStarts = [...steps.keys()].filter(startsPhase);

// Showing a step

function showWords(step) {
  const isEnd = current === steps.length - 1 && !isAsked();
  const earlier = steps.slice(Math.max(0, current - MOST_EARLIER_STEPS), current).reverse();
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
  byId("reveal").hidden = !isAsked();
  byId("check").hidden = !isAsked();
  byId("answer").placeholder = step.count > 1 ? `${step.count} numbers, row by row` : "Your guess";
  byId("slider").value = current;
  byId("jump").value = current;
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
  const isGuessing = byId("guess").checked;
  address.write({
    step: current > 0 ? current + 1 : null,
    guess: isGuessing ? 1 : null,
    shown: isGuessing && revealed ? 1 : null,
    ...viewInAddress(),
  });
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
  undoPanning(); // so that the view follows the step
  clearGuess();
  show();
}

function jump(index) {
  pause();
  go(index);
}

/** Goes to a part's first step in this phase, or its very first. More clicks go to the rest. */
function goToPart(id) {
  const own = stepsOf(id);
  if (own.length === 0) return;
  if (own.includes(current)) {
    jump(own[(own.indexOf(current) + 1) % own.length]);
  } else {
    jump(own.find((index) => phaseOf(index) === phaseOf(current)) ?? own[0]);
  }
}

function goToAddress(state) {
  pause();
  byId("guess").checked = state.guess === "1";
  showLegend(state.key ? state.key === "1" : ROOM_FOR_LEGEND.matches);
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
  const { kind, words } = verdictOn(byId("answer").value, steps[current]);
  byId("verdict").className = kind;
  byId("verdict").textContent = words;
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
  if (timer) {
    pause();
    return;
  }
  if (byId("next").disabled) go(0);
  timer = setInterval(next, PLAY_MS);
  byId("play").textContent = "Pause";
}

// Controls

function showLegend(isOpen) {
  byId("key").hidden = !isOpen;
  byId("key-toggle").setAttribute("aria-expanded", isOpen);
}

function toggleLegend() {
  showLegend(byId("key").hidden);
  address.write({ key: byId("key").hidden ? 0 : 1 });
}

/** Puts a mark under the slider for each phase, and every step in the list to jump by. */
function listSteps() {
  phaseStarts.forEach((start, i) => {
    const end = phaseStarts[i + 1] ?? steps.length;
    const name = element("div", { innerHTML: phaseOf(start) }).textContent;
    const mark = element("button", { title: name, onclick: () => jump(start) }, name);
    mark.style.flex = `${end - start} 0 0`;
    byId("phases").append(mark);

    const group = element("optgroup", { label: name });
    for (let index = start; index < end; index++) {
      group.append(new Option(`${index + 1}. ${steps[index].name.slice(0, 60)}`, index));
    }
    byId("jump").append(group);
  });
}

function stepBack() {
  jump(current - 1);
}

function stepOn() {
  pause();
  next();
}

const zoomIn = () => zoomBy(ZOOM_STEP);
const zoomOut = () => zoomBy(1 / ZOOM_STEP);

byId("back").onclick = stepBack;
byId("next").onclick = stepOn;
byId("play").onclick = playOrPause;
byId("reveal").onclick = reveal;
byId("check").onclick = checkGuess;
byId("key-toggle").onclick = toggleLegend;
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("fit").onclick = fitView;

// To add a key, add it here, and name it in its control's `title` in walk.html.
// The shell has taken F, B and the full stop.
shortcuts({
  ArrowLeft: stepBack,
  PageUp: stepBack,
  ArrowRight: stepOn,
  PageDown: stepOn,
  Home: () => jump(0),
  End: () => jump(steps.length - 1),
  " ": playOrPause,
  Enter: reveal,
  g: () => byId("guess").click(),
  t: () => byId("answer").focus(),
  k: toggleLegend,
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: fitView,
});

byId("guess").onchange = () => go(current);
byId("slider").oninput = (event) => jump(Number(event.target.value));
byId("jump").onchange = (event) => jump(Number(event.target.value));
byId("answer").onfocus = pause;
byId("answer").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  if (isAsked() && event.target.value.trim()) checkGuess();
  else next();
};

// Setting up

byId("slider").max = steps.length - 1;
byId("slider").style.setProperty("--steps", steps.length);
document.querySelector("main").classList.toggle("matrices", data.hasMatrices);
document.querySelector("main").classList.toggle("many-columns", columns.length > 6);
listSteps();
goToAddress(address.read());
address.onChange(goToAddress);
const resizing = new ResizeObserver(show);
resizing.observe(byId("picture"));
resizing.observe(document.querySelector("aside"));
