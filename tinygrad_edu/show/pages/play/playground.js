// The controls, and the loop that trains a little and then draws.
/* global compiled */

const SLICE_MS = 12; // of training, between two looks at the mouse and the keyboard
const [WORK_PLAYING, WORK_PAUSED] = [4e5, 6e6]; // multiplications for each picture

const settings = { lr: data.lr, batch: data.batch, shuffle: false, until: Infinity, speed: 1000 };
const { update, models } = compiled();
const trainers = data.models.map((model, i) => new Trainer(model, models[i], update, settings));
const choice = { row: 0, slot: null, place: null };
let trainer, landscape, networkView;
let playing = null; // its timer, and the time and the epoch that its pace is counted from
let nextDrawing = 0;
let notice = {}; // an answer to the latest action

function divergence() {
  const { epoch, done, inBatch, fault, startingLoss, peakLoss } = trainer;
  const advice = epoch || done > inBatch
    ? "That happens when each step overshoots by more than the last. Lower the rate, or scale the data to about ±1, and press Reset."
    : "No weight has moved yet: check the weights, the rate and the data, and press Reset.";
  if (fault) return `Training diverged in epoch ${epoch + 1}: ${fault}. ${advice}`;
  // Even if the loss has come down since, the weights that it took to get there remain.
  const hasSoared = peakLoss > 1000 * Math.abs(startingLoss) + 1;
  return hasSoared ? `Training diverged: the loss soared to ${shown(peakLoss, 2)}, which can leave units dead. ${advice}` : "";
}

function drawStatus(work) {
  const { epoch, done, inBatch, fault, X } = trainer;
  const loss = playing ? trainer.latest[1] : trainer.measure();
  const rows = landscape.rows(playing ? work : Infinity);
  const waiting = inBatch ? `, ${inBatch} waiting for the batch’s end` : "";
  byId("status").textContent = [
    `epoch ${epoch}${done && !playing ? ` + ${done} of ${X.length} patterns${waiting}` : ""}`,
    `loss ${shown(loss)}`,
    ...(data.hasClasses ? [`${Math.floor(100 * landscape.accuracy(rows))}% right`] : []),
  ].join(" · ");
  const message = notice.text || divergence();
  if (byId("message").textContent !== message) byId("message").textContent = message;
  byId("message").classList.toggle("bad", !notice.isNews);
  for (const button of ["play", "epoch", "step"].map(byId)) {
    if (fault) button.blur(); // a disabled button would swallow the keys
    button.disabled = Boolean(fault);
  }
}

function draw() {
  const [began, work] = [performance.now(), playing ? WORK_PLAYING : WORK_PAUSED];
  drawStatus(work);
  drawLosses(trainers, trainer);
  if (landscape.inputs <= 2) landscape.draw(work, choice.row);
  if (networkView) {
    networkView.draw(work, choice);
    const opened = byId("chain").querySelectorAll("details[open]");
    byId("chain").innerHTML = playing ? '<p class="hint">Pause to see the numbers.</p>' : chainOf(trainer, choice);
    for (const { id } of opened) byId(id)?.setAttribute("open", "");
    if (document.activeElement !== byId("value") || playing) show("value", Number(trainer.weights[choice.place].toPrecision(6)));
  }
  nextDrawing = performance.now() + Math.max(30, 3 * (performance.now() - began));
}

// Training

function pause() {
  clearTimeout(playing?.timer);
  playing = null;
  byId("play").textContent = "Play";
}

/** `last` is the epoch to stop at. It goes in slices, so that even one long epoch can be paused. */
function play(last = () => (settings.until > playing.epoch ? settings.until : Infinity)) {
  pause();
  playing = { time: performance.now(), epoch: trainer.epoch };
  byId("play").textContent = "Pause";
  (function slice() {
    const now = performance.now();
    const due = playing.epoch + 1 + Math.floor(((now - playing.time + 1e-9) * settings.speed) / 1000);
    trainer.trainUntil(Math.min(due, last()), now + SLICE_MS);
    if (trainer.fault || trainer.epoch >= last()) pause();
    if (!playing || performance.now() > nextDrawing) draw();
    if (playing) playing.timer = setTimeout(slice);
  })();
}

const finishShortEpoch = () => trainer.done && trainer.trainUntil(trainer.epoch + 1, performance.now() + 50);
const paused = (action) => () => {
  pause();
  action();
  draw();
};
const actions = {
  play: () => (playing ? paused(finishShortEpoch)() : play()),
  epoch() {
    const next = trainer.epoch + 1;
    play(() => next);
  },
  step: paused(() => show("pattern", (choice.row = trainer.step()) + 1)),
  reset: paused(() => trainer.restart(trainer.model.weights)),
  fresh: paused(() => trainer.restartAtRandom()),
  download() {
    const href = URL.createObjectURL(new Blob([trainer.file()], { type: "application/json" }));
    element("a", { href, download: `${trainer.model.name.replace(/[^\p{L}\p{N}-]+/gu, "_")}.json` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    notice = { text: `Open the file in Python with ${trainer.model.opener}`, isNews: true };
    draw();
  },
};

// Choosing

function chooseWeight(slot, place) {
  const { links, weightNames } = trainer.model.network;
  const learning = links.filter((link) => weightNames[link.place]);
  const link = learning.find(({ to, place: own }) => to === slot && own === place) ?? learning.find(({ to }) => to === slot)
    ?? learning.find(({ from }) => from === (slot ?? 0)) ?? learning[0];
  Object.assign(choice, { slot: link.to, place: link.place });
  const places = new Set(learning.filter(({ to }) => to === link.to).map((each) => each.place));
  byId("weight").replaceChildren(...[...places].map((each) => new Option(weightNames[each], each)));
  show("unit", link.to);
  show("weight", link.place);
}

function chooseModel(index) {
  trainer = trainers[index];
  landscape = new Landscape(trainer);
  const { network, noNetwork } = trainer.model;
  show("model", index);
  byId("fit-panel").hidden = landscape.inputs > 2;
  const isFirstOnly = landscape.inputs === 2 && landscape.outputs > 1;
  byId("fit-title").textContent = landscape.inputs === 1 ? "Fitted curve" : data.hasClasses ? "Decision boundary" : isFirstOnly ? "First output" : "Output";
  byId("network-panel").hidden = byId("chain-panel").hidden = !network;
  document.querySelector("main").classList.toggle("bare", !network);
  byId("colours").replaceChildren(...landscape.legend());
  const keys = trainers.map(({ model }, i) => keyed(classColour(i), model.name));
  byId("curves").replaceChildren(...(trainers.length > 1 ? keys : []), network ? "" : `No units are shown: ${noNetwork}.`);
  networkView = null;
  if (!network) return;
  network.links ??= linksOf(network);
  const slots = new Set(network.links.filter(({ place }) => network.weightNames[place]).map(({ to }) => to));
  byId("unit").replaceChildren(...[...slots].map((slot) => new Option(network.plainNames[slot], slot)));
  networkView = new NetworkView(landscape, (slot, place) => paused(() => chooseWeight(slot, place))());
  chooseWeight();
}

// The fields. Each takes a number, and gives what it needs if that one will not do.

const isWhole = (x, low, high = Infinity) => Number.isInteger(x) && x >= low && x <= high;
const set = (target, name, x) => void (target[name] = x);
const rows = data.D.length;
const fields = {
  model: (x) => (trainers[x] ? chooseModel(x) : "one of the models"),
  lr: (x) => (x >= 0 && x < Infinity ? set(settings, "lr", x) : "a number, 0 or more"),
  batch: (x) => (isWhole(x, 1) ? set(settings, "batch", Math.min(x, rows)) : `a whole number from 1 to ${rows}`),
  shuffle(x) {
    settings.shuffle = Boolean(x);
    for (const each of trainers) if (!each.done) each.arrange();
  },
  large: (x) => void document.querySelector("main").classList.toggle("large", Boolean(x)),
  speed: (x) => (x > 0 ? set(settings, "speed", x) : "one of the speeds"),
  until: (x) => (isWhole(x, 1) || x === Infinity ? set(settings, "until", x) : "a whole number, or nothing"),
  pattern: (x) => (isWhole(x, 1, rows) ? set(choice, "row", x - 1) : `a whole number from 1 to ${rows}`),
  unit: (x) => networkView && chooseWeight(x) || undefined,
  weight: (x) => networkView && chooseWeight(choice.slot, x) || undefined,
  value: (x) => (Number.isFinite(x) ? trainer.setWeight(choice.place, x) : "a number"),
};

const textOf = (field) => (field.type === "checkbox" ? String(Number(field.checked)) : field.value.trim());

function show(id, value) {
  Object.assign(byId(id), byId(id).type === "checkbox" ? { checked: value === "1" } : { value });
  byId(id).removeAttribute("aria-invalid");
  if (isKept && id !== "value") address.write({ [id]: value });
}

/** Takes what a field says. It gives a complaint, or nothing. */
function take(id) {
  const field = byId(id);
  const text = textOf(field);
  const isEndless = text === "Infinity" || (id === "until" && text === "");
  const wholeText = ["batch", "until"].includes(id) ? text.replace(/[,.](?=\d{3}(\D|$))/g, "") : text; // 1,000
  const needed = fields[id](isEndless ? Infinity : readNumber(wholeText));
  field.setAttribute("aria-invalid", Boolean(needed));
  if (needed) return `“${text}” will not do: give ${needed}. The last good value still holds.`;
  if (isKept && id !== "value") address.write({ [id]: text });
}

function followAddress(state) {
  for (const id of Object.keys(fields).filter((name) => name in state && name !== "value")) {
    const before = textOf(byId(id));
    show(id, state[id]);
    if (!take(id)) continue;
    show(id, before);
    notice = { text: `The address has ${id}=${state[id]}, which will not do and is ignored.` };
  }
}

let isKept = false; // in the address, once the page has set itself up
byId("model").replaceChildren(...data.models.map(({ name }, i) => new Option(name, i)));
byId("model").hidden = trainers.length === 1;
byId("rate-symbol").innerHTML = data.rate;
byId("loss-title").textContent = `Loss (${data.loss})`;
byId("pattern").max = rows;
for (const id of ["lr", "batch"]) show(id, settings[id]);
chooseModel(0);
followAddress(address.read());
isKept = true;

for (const [id, action] of Object.entries(actions)) {
  byId(id).onclick = () => {
    notice = {};
    action();
  };
}
for (const id of Object.keys(fields)) {
  const apply = () => {
    if (byId(id).closest("#choice") || id === "model") pause();
    notice = { text: take(id) };
    if (id === "speed" && playing) play();
    draw();
  };
  // While it trains, a typed setting waits for Enter or for leaving the field: 5e-3 begins as 5.
  const waits = byId(id).matches("#settings [inputmode]");
  byId(id).oninput = () => (waits && playing ? undefined : apply());
  if (waits) byId(id).onchange = apply;
}
for (const form of document.forms) form.onsubmit = (event) => event.preventDefault();
byId("value").onfocus = paused(() => {});
byId("fit").onclick = ({ offsetX, offsetY }) => paused(() => show("pattern", (choice.row = landscape.nearestRow(offsetX, offsetY)) + 1))();
const press = (id) => () => byId(id).click();
shortcuts({ " ": press("play"), e: press("epoch"), p: press("step"), r: press("reset"), n: press("fresh"), l: press("large") });
address.onChange((state) => paused(() => followAddress(state))());
new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["class"] }); // the theme
const resizing = new ResizeObserver(() => {
  networkView?.arrange();
  draw();
});
for (const id of ["scroller", "losses"]) resizing.observe(byId(id));
