// The picture's boxes, lines and labels, and what they say at each step.

const [FILL, STROKE] = ["fill", "stroke"];
const canvas = byId("canvas");
const boxes = new Map(data.boxes.map((box) => [box.id, box]));
const lines = new Map(data.lines.map((line) => [line.id, line]));

function addElement(parent, id, className) {
  const element = Object.assign(document.createElement("div"), { id, className });
  parent.append(element);
  return element;
}

for (const box of boxes.values()) {
  if (box.kind !== "bend") box.element = addElement(canvas, box.id, `node ${box.kind}`);
}
for (const line of lines.values()) {
  line.element = document.createElementNS(byId("lines").namespaceURI, "path");
  line.element.id = line.id;
  line.element.classList.add("edge", line.kind || "plain");
  line.rows = { weight: "", slope: "" };
  byId("lines").append(line.element);
}

// A box keeps room for its longest number from the start, so that it does not grow as it fills.
const everWritten = [data.start, ...data.steps.flatMap((step) => [step.setup, step.writes])].flat();
for (const [id, , text] of everWritten) {
  const box = boxes.get(id);
  if (box && Number.isFinite(Number(text))) box.digits = Math.max(box.digits ?? 1, text.length);
}
for (const box of boxes.values()) box.element?.style.setProperty("--digits", box.digits ?? 1);

/** For each part's id, the texts of its rows when step `index` is shown. */
function textsAt(index, isAsked) {
  const texts = new Map([...boxes.keys(), ...lines.keys(), "legend"].map((id) => [id, {}]));
  const write = (entries) => entries.forEach(([id, row, text]) => (texts.get(id)[row] = text));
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

/** For each part's id, the rows that a step reads or finds there. */
function numbersOf(step, isAsked) {
  const numbers = new Map();
  const add = (id, row, number) => numbers.set(id, { ...numbers.get(id), [row]: number });
  const isMasked = (id, row) => step.masks.some((mask) => mask[0] === id && mask[1] === row);
  for (const [id, row, name, text] of step.reads) {
    add(id, row, { name, text: isAsked && isMasked(id, row) ? "?" : text, use: "read" });
  }
  for (const [id, row, name, text] of step.finds) {
    add(id, row, { name, text: isAsked ? "?" : text, use: "found" });
  }
  return numbers;
}

const withMinus = (number) => number.replace(/^(×\()?-/, "$1−");

/** A row of a box or a label. Its name is HTML, and its text is plain. */
function rowElement(key, { name, text, use = "" }) {
  const row = Object.assign(document.createElement("div"), { className: `row ${use}` });
  row.dataset.row = key;
  row.innerHTML = `<span class="name">${name}</span><span class="number"></span>`;
  row.lastChild.textContent = withMinus(text);
  return row;
}

/** Most parts say the same from one step to the next, and are left alone. */
function fill(element, title, rows) {
  const content = JSON.stringify(rows);
  if (element.content === content) return;
  element.content = content;
  element.innerHTML = title;
  element.append(...Object.entries(rows).map(([key, row]) => rowElement(key, row)));
}

function rowsOf(part, texts) {
  const row = ([key, name]) => [key, { name, text: texts[key] ?? "" }];
  return Object.fromEntries(Object.entries(part.rows).map(row));
}

function paintBox(box, texts, numbers) {
  const title = `<div class="title"><b>${box.title}</b><small>${box.subtitle}</small></div>`;
  fill(box.element, title, { ...rowsOf(box, texts), ...numbers });
  box.element.style.backgroundColor = texts[FILL] ?? "";
  box.element.classList.toggle("enlarged", Boolean(numbers));
}

function paintLine(line, texts, numbers) {
  if (texts[STROKE]) line.element.style.cssText = texts[STROKE];
  const usual = Object.entries(rowsOf(line, texts)).filter(([, row]) => row.text);
  const rows = numbers ?? Object.fromEntries(usual);
  line.isEnlarged = Boolean(numbers);
  line.hasLabel = line.isEnlarged || (usual.length > 0 && !isCrowded(line));
  if (line.hasLabel) {
    line.label ??= addElement(canvas, `${line.id}text`, "label");
    fill(line.label, "", rows);
  }
  if (line.label) {
    line.label.hidden = !line.hasLabel; // it must be shown to be measured
    line.label.classList.toggle("enlarged", line.isEnlarged);
  }
}

/** Writes the `texts` into all parts, and the `numbers` in large type. */
function paint(texts, numbers) {
  for (const [id, box] of boxes) {
    if (box.element) paintBox(box, texts.get(id), numbers.get(id));
  }
  for (const [id, line] of lines) paintLine(line, texts.get(id), numbers.get(id));
  for (const gap of byId("legend").querySelectorAll("[data-gap]")) {
    gap.textContent = withMinus(texts.get("legend")[gap.dataset.gap]);
  }
}

function light(step) {
  for (const part of canvas.querySelectorAll(".lit, .focus")) part.classList.remove("lit", "focus");
  for (const kind of ["lit", "focus"]) {
    for (const id of step[kind]) {
      byId(id).classList.add(kind);
      if (lines.has(id)) byId("lines").append(byId(id)); // on top of the other lines
    }
  }
}

/** The steps that a part leads to: its own, or else those that read it. */
function stepsOf(id) {
  const having = (list) => [...data.steps.keys()].filter((i) => data.steps[i][list].includes(id));
  const own = having("focus");
  return own.length ? own : having("lit");
}
