// This makes the picture's boxes, lines and labels, and writes into them what they say at a step.
//
// The names are those of scene.py. A part is a box or a line, and has rows of text.

const FILL = "fill";
const STROKE = "stroke";
const canvas = byId("canvas");
const boxes = new Map(data.boxes.map((box) => [box.id, box]));
const lines = new Map(data.lines.map((line) => [line.id, line]));

// Making the elements

function addToCanvas(id, className, part) {
  const made = element("div", { id, className });
  made.dataset.part = part.id; // so that a click on it finds its part
  canvas.append(made);
  return made;
}

function addParts() {
  for (const box of boxes.values()) {
    if (box.kind !== "bend") box.element = addToCanvas(box.id, `node ${box.kind}`, box);
  }
  for (const line of lines.values()) {
    line.rows = { weight: "", slope: "" }; // its label's rows have no names
    line.element = document.createElementNS(byId("lines").namespaceURI, "path");
    line.element.id = line.id;
    line.element.setAttribute("class", `edge ${line.kind}`);
    byId("lines").append(line.element);
  }
}

/** A box keeps room for its longest number from the start, so that it does not grow as it fills. */
function reserveRoomForNumbers() {
  const longest = new Map();
  const ofSteps = data.steps.flatMap((step) => [...step.setup, ...step.writes]);
  for (const [id, , text] of [...data.start, ...ofSteps]) {
    const isNumber = Number.isFinite(Number(text));
    if (isNumber) longest.set(id, Math.max(longest.get(id) ?? 1, text.length));
  }
  for (const [id, box] of boxes) box.element?.style.setProperty("--digits", longest.get(id) ?? 1);
}

addParts();
reserveRoomForNumbers();

// What the parts say at a step

/** Replays the steps up to `index`. Returns a Map from each part's id to `{row: text}`. */
function textsAt(index, isAsked) {
  const ids = [...boxes.keys(), ...lines.keys(), "legend"];
  const texts = new Map(ids.map((id) => [id, {}]));
  const write = (entries) => {
    for (const [id, row, text] of entries) texts.get(id)[row] = text;
  };
  write(data.start);
  for (const done of data.steps.slice(0, index)) {
    write(done.setup);
    write(done.writes);
  }
  const step = data.steps[index];
  write(step.setup);
  write(isAsked ? step.masks : step.writes);
  return texts;
}

/** Returns what a step reads and finds, as a Map from a part's id to `{row: {name, text, use}}`. */
function numbersOf(step, isAsked) {
  const numbers = new Map();
  const add = (id, row, number) => numbers.set(id, { ...numbers.get(id), [row]: number });
  for (const [id, row, name, text] of step.reads) {
    const isMasked = step.masks.some(([maskId, maskRow]) => maskId === id && maskRow === row);
    add(id, row, { name, text: isAsked && isMasked ? "?" : text, use: "read" });
  }
  for (const [id, row, name, text] of step.finds) {
    add(id, row, { name, text: isAsked ? "?" : text, use: "found" });
  }
  return numbers;
}

/** Returns the indices of the steps that a part leads to: its own, or else those that read it. */
function stepsOf(id) {
  const indices = [...data.steps.keys()];
  const own = indices.filter((index) => data.steps[index].focus.includes(id));
  if (own.length > 0) return own;
  return indices.filter((index) => data.steps[index].lit.includes(id));
}

// Writing that into the elements

/** Writes the `texts` into all parts, and a step's `numbers` in large type. */
function paint(texts, numbers) {
  for (const [id, box] of boxes) {
    if (box.element) paintBox(box, texts.get(id), numbers.get(id));
  }
  for (const [id, line] of lines) paintLine(line, texts.get(id), numbers.get(id));
  for (const gap of byId("legend").querySelectorAll("[data-gap]")) {
    gap.textContent = withMinusSign(texts.get("legend")[gap.dataset.gap]);
  }
}

/** Outlines the parts that a step reads, and more strongly those that it finds something for. */
function light(step) {
  for (const part of canvas.querySelectorAll(".lit, .focus")) part.classList.remove("lit", "focus");
  for (const id of step.lit) byId(id).classList.add("lit");
  for (const id of step.focus) byId(id).classList.add("focus");
  for (const id of [...step.lit, ...step.focus]) {
    if (lines.has(id)) byId("lines").append(byId(id)); // which moves it on top of the other lines
  }
}

function paintBox(box, texts, numbers) {
  const title = `<div class="title"><b>${box.title}</b><small>${box.subtitle}</small></div>`;
  writeRows(box.element, title, { ...usualRows(box, texts), ...numbers });
  box.element.style.backgroundColor = texts[FILL] ?? "";
  box.element.classList.toggle("enlarged", Boolean(numbers));
}

/** A line's label has the step's numbers, or else the line's usual number if there is room. */
function paintLine(line, texts, numbers) {
  if (texts[STROKE]) line.element.style.cssText = texts[STROKE];
  const filledRows = Object.entries(usualRows(line, texts)).filter(([, row]) => row.text);
  line.isEnlarged = Boolean(numbers);
  line.hasLabel = line.isEnlarged || (filledRows.length > 0 && !isCrowded(line));
  if (line.hasLabel) {
    line.label ??= addToCanvas(`${line.id}text`, "label", line);
    writeRows(line.label, "", numbers ?? Object.fromEntries(filledRows));
  }
  if (line.label) {
    line.label.hidden = !line.hasLabel; // it must be shown to be measured
    line.label.classList.toggle("enlarged", line.isEnlarged);
  }
}

/** Returns the rows that a part always has, as `{row: {name, text}}`. */
function usualRows(part, texts) {
  const rows = {};
  for (const [key, name] of Object.entries(part.rows)) rows[key] = { name, text: texts[key] ?? "" };
  return rows;
}

/** Most parts say the same from one step to the next, and are left alone. */
function writeRows(target, title, rows) {
  const content = JSON.stringify(rows);
  if (target.lastWritten === content) return;
  target.lastWritten = content;
  target.innerHTML = title;
  for (const [key, { name, text, use = "" }] of Object.entries(rows)) {
    const row = element("div", { className: `row ${use}` });
    row.dataset.row = key;
    row.append(element("span", { className: "name", innerHTML: name }));
    row.append(element("span", { className: "number" }, withMinusSign(text)));
    target.append(row);
  }
}

/** Replaces the hyphen in -0.5 or in ×(-0.5) with a true minus sign. */
function withMinusSign(number) {
  return number.replace(/^(×\()?-/, "$1−");
}
