// Where the boxes go. Every size is measured in the reader's browser, so no font can spoil it.
//
// The numbers that a step reads or finds are large, and all else gives way: first it gets smaller,
// then it keeps only its names, then it turns into dots. The first level that fits is taken.

const MARGIN = 6; // pixels, at the edges of the picture
const SIZES = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]; // of the other numbers, in ems
const USUAL_SIZE = 0.7; // of names, and of the numbers in a picture that follows the steps
const LEAST_LEGIBLE = 0.6; // in ems, on the screen
const SPARE = 0.15; // of the room, which the picture leaves for a step's large numbers

/** The boxes of each column, from the top. */
const columns = [];
const boxesFromTop = data.boxes.toSorted((a, b) => a.y - b.y);
for (const box of boxesFromTop) {
  while (columns.length <= box.column) columns.push([]);
  columns[box.column].push(box);
}

/** A level's `gap` is the least between two columns, in ems. A `shape` saves height or width. */
function levelsAt(zoom) {
  const sizes = SIZES.filter((size) => size * Math.max(zoom, 1) >= LEAST_LEGIBLE);
  const withNumbers = (size) => ({ detail: "numbers", shape: "", size, gap: 2.2 * size });
  const levels = sizes.map((size) => ({ ...withNumbers(size), hasSmallLabels: true }));
  levels.push(withNumbers(sizes.at(-1)));
  for (const [detail, gap] of [["names", 0.9], ["dots", 0.35], ["none", 0]]) {
    for (const shape of ["", "low", "narrow"]) {
      levels.push({ detail, shape, size: USUAL_SIZE, gap });
    }
  }
  return levels;
}

const clamp = (x, least, most) => Math.max(least, Math.min(x, most));

/**
 * Places items along one axis, in order, each near its `wish` and `space` before the next.
 * If they are too many for the room, they stand close, with those that are `needed` in sight.
 */
function spread(items, room) {
  let length = 0;
  const packed = items.map((item, i) => {
    const start = length;
    length += item.size + (i < items.length - 1 ? item.space : 0);
    return start;
  });
  const spare = room - length;
  if (spare >= 0) {
    // An item's shift may be no less than that of the one before it. The mean is fair to both ends.
    const wished = items.map((item, i) => clamp(item.wish - item.size / 2 - packed[i], 0, spare));
    const shift = (i) => (Math.max(...wished.slice(0, i + 1)) + Math.min(...wished.slice(i))) / 2;
    const starts = packed.map((start, i) => start + shift(i));
    return { starts, showsAll: true, showsNeeded: true };
  }
  const first = items.findIndex((item) => item.isNeeded);
  const last = items.findLastIndex((item) => item.isNeeded);
  const from = first < 0 ? length / 2 : packed[first];
  const to = first < 0 ? length / 2 : packed[last] + items[last].size;
  const stride = room / 3; // so that the picture stands still for several steps
  const centred = Math.round((room - from - to) / 2 / stride) * stride;
  const shift = clamp(clamp(centred, -from, room - to), spare, 0);
  const starts = packed.map((start) => start + shift);
  return { starts, showsAll: false, showsNeeded: to - from <= room };
}

/** The size of every box and label at this level. It gives the size of an em. */
function measure(level) {
  canvas.dataset.detail = level.detail;
  canvas.dataset.shape = level.shape;
  canvas.style.setProperty("--small", level.size);
  for (const box of boxes.values()) {
    box.width = box.element?.offsetWidth ?? 0;
    box.height = box.element?.offsetHeight ?? 0;
  }
  for (const line of lines.values()) {
    const isShown = line.hasLabel && (line.isEnlarged || level.hasSmallLabels);
    line.labelSize = isShown && { width: line.label.offsetWidth, height: line.label.offsetHeight };
  }
  return parseFloat(getComputedStyle(canvas).fontSize);
}

function placeAcross(level, em, width, needed) {
  const pitch = Math.min((width - 7 * em) / Math.max(columns.length - 1, 1), 19 * em);
  const widths = columns.map((column) => Math.max(0, ...column.map((box) => box.width)));
  const isLarge = (column) => column?.some((box) => box.element?.matches(".enlarged"));
  const items = columns.map((column, i) => {
    const largeSides = [column, columns[i + 1]].filter(isLarge).length;
    let least = largeSides ? 0.35 : 0; // in ems, so that a lit line can be seen
    if (largeSides === 2 && level.detail === "numbers") least = 3;
    return {
      size: widths[i],
      space: Math.max(level.gap * em, least * em, roomForLabels(i, em, level.gap)),
      wish: width / 2 + (i - (columns.length - 1) / 2) * pitch,
      isNeeded: column.some((box) => needed.has(box.id)),
    };
  });
  const placed = spread(items, width);
  columns.forEach((column, i) => {
    column.left = MARGIN + placed.starts[i];
    column.right = column.left + widths[i];
    for (const box of column) box.x = (column.left + column.right - box.width) / 2;
  });
  return placed;
}

function placeDown(level, em, height, needed) {
  const [top, bottom] = [boxesFromTop[0].y, boxesFromTop.at(-1).y];
  const mostPitch = level.detail === "numbers" ? 11 * level.size : 5; // in ems
  const pitch = Math.min(height / (bottom - top + 0.8), mostPitch * em);
  const space = level.detail === "numbers" ? 0.45 * level.size * em : 0.25 * em;
  return columns.map((column) => {
    const items = column.map((box) => ({
      size: box.height,
      space: box.height || level.detail === "numbers" ? space : 0,
      wish: height / 2 + (box.y - (top + bottom) / 2) * pitch,
      isNeeded: needed.has(box.id),
    }));
    const placed = spread(items, height);
    column.forEach((box, i) => (box.top = MARGIN + placed.starts[i]));
    return placed;
  });
}

/** Works out the places at one level, and says how much of the picture is then in the room. */
function place(level, room, needed) {
  const em = measure(level);
  const axes = [
    placeAcross(level, em, room.width - 2 * MARGIN, needed),
    ...placeDown(level, em, room.height - 2 * MARGIN, needed),
  ];
  return {
    showsAll: axes.every((axis) => axis.showsAll),
    showsNeeded: axes.every((axis) => axis.showsNeeded),
  };
}

/** The levels to try. The first is the same at every step, which keeps the picture calm. */
function levelsFor(room, zoom, isWhole) {
  const levels = levelsAt(zoom);
  const withNumbers = levels.filter((level) => level.detail === "numbers");
  const less = { width: room.width * (1 - SPARE), height: room.height * (1 - SPARE) };
  paint(textsAt(0, true), new Map());
  const first = withNumbers.findIndex((level) => place(level, less, new Set()).showsAll);
  if (first >= 0) return levels.slice(first);
  if (isWhole) return levels.slice(withNumbers.length);
  return levels.filter((level) => level.size <= USUAL_SIZE);
}

/** Places the picture at the first level that shows all of it, or else these parts. */
function fitParts(parts, levels, room, isWhole) {
  const boxesOf = (id) => lines.get(id)?.through ?? [id];
  const needed = new Set(parts.flatMap(boxesOf));
  const fits = (level, how) => place(level, room, needed)[how] && placeLabels(room);
  const visible = levels.filter((level) => level.detail !== "none");
  if (isWhole && visible.some((level) => fits(level, "showsAll"))) return true;
  return levels.some((level) => fits(level, "showsNeeded"));
}

/**
 * Draws a step. If its numbers are too many to be large, those on lines are only lit, and then
 * those in boxes too. If even its boxes are too many, its own is shown. It says whether all fit.
 */
function drawStep(index, isAsked, levels, room, isWhole) {
  const step = data.steps[index];
  const texts = textsAt(index, isAsked);
  const all = numbersOf(step, isAsked);
  const inBoxes = new Map([...all].filter(([id]) => boxes.has(id)));
  light(step);
  const shown = [all, inBoxes, new Map()].find((numbers) => {
    paint(texts, numbers);
    return fitParts([...step.focus, ...step.lit], levels, room, isWhole);
  });
  if (!shown) {
    place(levels[0], room, new Set(step.focus));
    placeLabels(room);
  }
  for (const box of boxes.values()) {
    if (box.element) box.element.style.translate = `${box.x}px ${box.top}px`;
  }
  drawLines();
  return shown === all && !step.omitsNumbers;
}
