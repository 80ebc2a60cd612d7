// The controls, and the loop that trains a little and then draws.
/* global compiled */

const SLICE_MS = 12; // of training, between two looks at the mouse and the keyboard

const settings = { ...DEFAULTS };
const unfolded = new Map(); // the sections of formulas that the reader has opened or closed
const { update, models } = compiled();
const trainers = data.models.map((model, i) => new Trainer(model, models[i], update, settings));
let histories, trainer, scene;
let playing = null; // its timer, and the time and the epoch that its pace is counted from
let nextDrawing = 0;

const chosenRow = () => (settings.pattern === null ? null : settings.pattern - 1);
const chosenLink = () => scene.wiring?.linkFor(settings.unit, settings.weight);
const record = (action, options) => histories[settings.model].record(action, options);

// Showing the state, and keeping it in the address

function draw() {
  const began = performance.now();
  const link = chosenLink();
  scene.networkView?.include(link);
  drawControls(link);
  if (playing) scene.drawPlaying(link);
  else scene.drawPaused(link, chosenRow());
  drawLosses(trainers, trainer, Boolean(playing));
  const sections = (isOpen) => [...unfolded.keys()].filter((id) => unfolded.get(id) === isOpen);
  address.write({
    ...writtenSettings(settings),
    open: sections(true).join(".") || null,
    closed: sections(false).join(".") || null,
    ...writtenTrainer(trainer, settings.model),
  });
  nextDrawing = performance.now() + Math.max(30, 3 * (performance.now() - began));
}

function drawControls(link) {
  for (const id of ["lr", "batch", "until"]) fields[id].show(settings[id] ?? "");
  for (const id of ["shuffle", "large"]) byId(id).checked = settings[id];
  for (const id of ["model", "speed"]) {
    // To set a list, even to what it holds, would disturb a reader who has it open.
    if (Number(byId(id).value) !== settings[id]) byId(id).value = settings[id];
  }
  document.querySelector("main").classList.toggle("large", settings.large);
  byId("play").textContent = playing ? "Pause" : "Play";
  for (const id of ["play", "epoch", "step"]) byId(id).disabled = Boolean(trainer.fault);
  byId("undo").disabled = !playing && histories[settings.model].entries.length === 0;
  if (!link) return;
  fields.value.show(rounded(trainer.weights[link.place], 6));
  if (playing) return;
  const { network, formulas } = trainer.model;
  const { units, weightsOf } = scene.wiring;
  fields.pattern.show(settings.pattern ?? trainer.nextRow + 1);
  unitPicker.show(units, (slot) => network.titles[slot], link.to);
  weightPicker.show(weightsOf.get(link.to), (place) => formulas.symbols[place], link.place);
}

function showModel() {
  trainer = trainers[settings.model];
  scene = new Scene(trainer, unfolded, { choosePattern, chooseWeight });
}

function followAddress(state) {
  pause();
  Object.assign(settings, settingsIn(state));
  unfolded.clear();
  for (const id of state.open?.split(".") ?? []) unfolded.set(id, true);
  for (const id of state.closed?.split(".") ?? []) unfolded.set(id, false);
  trainers.forEach((each, index) => {
    if (followTrainer(each, index, state)) return;
    notify(`The address is damaged, so “${each.model.name}” starts from its first weights.`);
    address.write(writtenTrainer(each, index));
  });
  histories = trainers.map((each) => new TrainingHistory(each));
  showModel();
  draw();
}

// Training

function pause() {
  clearTimeout(playing?.timer);
  playing = null;
}

/** `goal()` gives the position to stop at. It goes in slices, so a long epoch can be paused. */
function play(goal) {
  pause();
  playing = { time: performance.now(), epoch: trainer.epoch, goal };
  const slice = () => {
    playing.timer = setTimeout(slice); // first, so that the timer's least delay passes in work
    const now = performance.now();
    const epochs = Math.floor(((now - playing.time + 1e-9) * settings.speed) / 1000);
    const due = (playing.epoch + 1 + epochs) * PATTERNS;
    if (trainer.position < due) {
      record(() => trainer.trainUntil(Math.min(due, goal()), now + SLICE_MS));
    }
    if (trainer.fault || trainer.position >= goal()) stop();
    else if (performance.now() > nextDrawing) draw();
  };
  nextDrawing = 0;
  slice();
}

/** A pattern that the reader chose stays on show only if it is in the next step. */
function stop() {
  pause();
  if (!trainer.nextBatch().includes(chosenRow())) settings.pattern = null;
  draw();
}

/** Stops training, does an action, and shows what came of it. */
function paused(action) {
  pause();
  action();
  draw();
}

function playOrPause() {
  if (!playing) {
    const from = trainer.epoch;
    play(() => (settings.until > from ? settings.until * PATTERNS : Infinity));
    return;
  }
  // A short epoch is finished, so that the pause falls on a round number.
  const end = Math.ceil(trainer.position / PATTERNS) * PATTERNS;
  record(() => trainer.trainUntil(Math.min(end, playing.goal()), performance.now() + 50));
  stop();
}

/** Does an action after which the formulas show the next pattern. */
function move(action) {
  settings.pattern = null;
  paused(action);
}

const actions = {
  play: playOrPause,
  epoch() {
    const end = (trainer.epoch + 1) * PATTERNS;
    play(() => end);
  },
  step: () => move(() => record(() => trainer.step())),
  undo: () => move(() => histories[settings.model].back()),
  reset: () => move(() => record(() => trainer.restart(trainer.model.weights), { isJump: true })),
  fresh: () => move(() => record(() => trainer.restartAtRandom(), { isJump: true })),
  "to-next": () => move(() => byId("pattern").blur()),
  "to-turn"() {
    const turn = trainer.turnOf(chosenRow());
    play(() => turn);
  },
  "next-mistake"() {
    paused(() => {}); // while it plays, only a sample of the patterns is judged
    const { wrong } = scene.answers;
    if (wrong.length) choosePattern(wrong[(wrong.indexOf(chosenRow()) + 1) % wrong.length]);
  },
  download() {
    const { name, opener } = trainer.model;
    downloadJson(`${name.replace(/[^\p{L}\p{N}-]+/gu, "_")}.json`, trainer.file());
    notify(`Open the file in Python with ${opener}`);
  },
};

// Choosing

/** On a small screen the formulas lie below the pictures, so a choice there scrolls to them. */
function chooseAndReveal(choice) {
  paused(() => Object.assign(settings, choice));
  revealStep();
}

/** It scrolls only `main`, as `scrollIntoView` would also move a notebook around the page. */
function revealStep() {
  if (byId("chain-panel").hidden) return;
  const main = document.querySelector("main");
  const top = (part) => part.getBoundingClientRect().top;
  main.scrollTop += top(byId("chain-panel")) - top(main);
}

function choosePattern(row) {
  chooseAndReveal({ pattern: row + 1 });
}

function chooseWeight(slot, place) {
  const link = scene.wiring.linkFor(slot, place);
  chooseAndReveal({ unit: link.to, weight: link.place });
}

const unitPicker = new Picker("unit", (slot) => chooseWeight(slot));
const weightPicker = new Picker("weight", (place) => chooseWeight(chosenLink().to, place));

function typedSetting(name) {
  const apply = (value) => {
    settings[name] = value;
    draw();
  };
  return setting(byId(name), { read: READERS[name], apply });
}

function editWeight(number) {
  const { place } = chosenLink();
  paused(() => record(() => trainer.setWeight(place, number), { isJump: true }));
}

const fields = {
  lr: typedSetting("lr"),
  batch: typedSetting("batch"),
  until: typedSetting("until"),
  pattern: typedSetting("pattern"),
  value: setting(byId("value"), { read: readWeight, apply: editWeight }),
};

byId("model").onchange = ({ target }) => {
  const index = Number(target.value);
  paused(() => {}); // so that the address has the model that is left just where it stopped
  Object.assign(settings, { model: index, unit: null, weight: null });
  paused(showModel);
};
byId("shuffle").onchange = ({ target }) => {
  settings.shuffle = target.checked;
  for (const each of trainers) each.arrange();
  if (trainer.done > 0 && !playing) notify("This epoch keeps its order. The next one will change.");
  draw();
};
byId("large").onchange = ({ target }) => {
  settings.large = target.checked;
  draw();
};
byId("speed").onchange = ({ target }) => {
  settings.speed = Number(target.value);
  if (playing) play(playing.goal);
  else draw();
};
byId("derivation").onclick = (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (!details) return;
  event.preventDefault();
  unfolded.set(details.id, !details.open);
  draw();
  if (unfolded.get(details.id)) byId(details.id).scrollIntoView({ block: "nearest" });
};
byId("fit").onclick = ({ offsetX, offsetY }) => {
  choosePattern(scene.fitView.nearestRow(offsetX, offsetY));
};
byId("choice").addEventListener("focusin", ({ target }) => {
  if (playing && target !== byId("large")) paused(() => {});
});
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
for (const form of document.forms) form.onsubmit = (event) => event.preventDefault();

const press = (id) => () => byId(id).click();
shortcuts({
  " ": press("play"),
  PageDown: press("step"),
  PageUp: press("undo"),
  p: press("step"),
  e: press("epoch"),
  r: press("reset"),
  n: press("fresh"),
  l: press("large"),
  w: press("next-mistake"),
  t() {
    if (!byId("detour").hidden) actions["to-turn"]();
  },
});

// Setting up

byId("model").replaceChildren(...data.models.map(({ name }, i) => new Option(name, i)));
byId("model").hidden = trainers.length === 1;
byId("rate-symbol").innerHTML = data.rate;
byId("loss-title").textContent = `Loss (${data.loss})`;
byId("pattern").max = PATTERNS;
if (trainers.length > 1) {
  byId("curves").append(...data.models.map(({ name }, i) => keyed(classColour(i), name)));
}
followAddress(address.read());
address.onChange(followAddress);

// The canvases take their colours from the theme, and their sizes from the layout.
new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["class"] });
const resizing = new ResizeObserver(() => {
  scene.networkView?.arrange();
  draw();
  // A phone's keyboard has come up, and the step should have the room that is left.
  if (document.activeElement.matches("#pattern, #value")) revealStep();
});
for (const part of document.querySelectorAll("main, #scroller, #losses")) resizing.observe(part);
