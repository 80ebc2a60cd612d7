// This has the controls. They change the settings or the trainer, and then `draw` shows the result.
/* global compiled */

const settings = { ...DEFAULTS };
const unfolded = new Map(); // the sections of formulas that the reader has opened or closed
const { update, models } = compiled();
const trainers = data.models.map((model, i) => new Trainer(model, models[i], update, settings));
let histories = []; // one for each trainer
let trainer = null; // that of the model on show
let modelView = null;

const chosenRow = () => (settings.pattern === null ? null : settings.pattern - 1);
const chosenLink = () => modelView.wiring?.linkFor(settings.unit, settings.weight);

/** Does something to the trainer, in such a way that Back can undo it. */
const record = (action, options) => histories[settings.model].record(action, options);

// Showing the state, and keeping it in the address

function draw() {
  const began = performance.now();
  const link = chosenLink();
  modelView.networkView?.include(link);
  drawControls(link);
  if (playing) modelView.drawPlaying(link);
  else modelView.drawPaused(link, chosenRow());
  drawLosses(trainers, trainer, Boolean(playing));
  const sections = (isOpen) => [...unfolded.keys()].filter((id) => unfolded.get(id) === isOpen);
  address.write({
    ...writtenSettings(settings),
    open: sections(true).join(".") || null,
    closed: sections(false).join(".") || null,
    ...writtenTrainer(trainer, settings.model),
  });
  // While training plays, drawing gets a quarter of the time at most.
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
  const { units, weightsOf } = modelView.wiring;
  fields.pattern.show(settings.pattern ?? trainer.nextRow + 1);
  unitPicker.show(units, (slot) => network.titles[slot], link.to);
  weightPicker.show(weightsOf.get(link.to), (place) => formulas.symbols[place], link.place);
}

function showModel() {
  trainer = trainers[settings.model];
  modelView = new ModelView(trainer, unfolded, { choosePattern, chooseWeight });
}

/** Puts the settings and every trainer where an address has them. */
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

// The buttons, by their ids

const actions = {
  play: playOrPause,
  epoch() {
    const end = (trainer.epoch + 1) * PATTERNS;
    play(() => end);
  },
  step() {
    record(() => trainer.step());
    showNextPattern();
  },
  undo() {
    histories[settings.model].back();
    showNextPattern();
  },
  reset() {
    record(() => trainer.restart(trainer.model.weights), { isJump: true });
    showNextPattern();
  },
  fresh() {
    record(() => trainer.restartAtRandom(), { isJump: true });
    showNextPattern();
  },
  "to-next"() {
    settings.pattern = null;
    byId("pattern").blur();
    pauseAndDraw();
  },
  "to-turn"() {
    const turn = trainer.turnOf(chosenRow());
    play(() => turn);
  },
  "next-mistake"() {
    pauseAndDraw(); // while it plays, only a sample of the patterns is judged
    const { wrong } = modelView.answers;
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
  Object.assign(settings, choice);
  pauseAndDraw();
  revealStep();
}

/** Scrolls to the formulas. It moves only `main`, as `scrollIntoView` would move a notebook too. */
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
  const link = modelView.wiring.linkFor(slot, place);
  chooseAndReveal({ unit: link.to, weight: link.place });
}

const unitPicker = new Picker("unit", (slot) => chooseWeight(slot));
const weightPicker = new Picker("weight", (place) => chooseWeight(chosenLink().to, place));

/** Makes the field for a setting, which has the setting's name as its id. */
function typedSetting(name) {
  const apply = (value) => {
    settings[name] = value;
    draw();
  };
  return setting(byId(name), { read: READERS[name], apply });
}

function editWeight(number) {
  const { place } = chosenLink();
  record(() => trainer.setWeight(place, number), { isJump: true });
  pauseAndDraw();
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
  pauseAndDraw(); // so that the address has the model that is left just where it stopped
  Object.assign(settings, { model: index, unit: null, weight: null });
  showModel();
  draw();
};
byId("shuffle").onchange = ({ target }) => {
  settings.shuffle = target.checked;
  for (const each of trainers) each.orderPatterns();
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
  choosePattern(modelView.fitView.nearestRow(offsetX, offsetY));
};
byId("choice").addEventListener("focusin", ({ target }) => {
  if (playing && target !== byId("large")) pauseAndDraw();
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
  byId("curves").append(...data.models.map(({ name }, i) => legendKey(classColour(i), name)));
}
followAddress(address.read());
address.onChange(followAddress);

// The canvases take their colours from the theme, and their sizes from the layout.
new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["class"] });
const resizing = new ResizeObserver(() => {
  modelView.networkView?.arrange();
  draw();
  // A phone's keyboard has come up, and the step should have the room that is left.
  if (document.activeElement.matches("#pattern, #value")) revealStep();
});
for (const part of document.querySelectorAll("main, #scroller, #losses")) resizing.observe(part);
