// This places the boxes. Every size is measured in the reader's browser, so no font can spoil it.
//
// The numbers that a step reads or finds are large, and all else gives way: first it gets smaller,
// then it keeps only its names, then it turns into dots. Each of those is a *level* of detail, and
// the first level that fits is taken. A level has these fields, which walk_picture.css obeys:
//
//   detail   what the other boxes show: "numbers", "names", "dots" or "none"
//   shape    "low" or "narrow" rearranges the large numbers, to save height or width
//   size     the size of the other texts, in ems
//   gap      the least space between two columns, in ems

const MARGIN = 6; // pixels, at the edges of the picture
const SIZES = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]; // of the other numbers, in ems
const USUAL_SIZE = 0.7; // of names, and of the numbers in a picture that follows the steps
const LEAST_LEGIBLE = 0.6; // in ems, on the screen
const SPARE = 0.15; // of the room, which the picture leaves for a step's large numbers
const GAP_FOR_DETAIL = { names: 0.9, dots: 0.35, none: 0 };

const boxesFromTop = data.boxes.toSorted((a, b) => a.y - b.y);

/** Each column has its `boxes` from the top, and once it is placed, its `left` and its `right`. */
const columns = [];
for (const box of boxesFromTop) {
  while (columns.length <= box.column) columns.push({ boxes: [] });
  columns[box.column].boxes.push(box);
}

// Choosing a level

/**
 * Draws a step in the `room`, and says whether all its numbers are shown. If they are too many to
 * be large, those on lines are only lit, and then those in boxes too.
 */
function drawStep(index, isAsked, levels, room, isWhole) {
  const step = data.steps[index];
  const texts = textsAt(index, isAsked);
  const allNumbers = numbersOf(step, isAsked);
  const numbersInBoxes = new Map([...allNumbers].filter(([id]) => boxes.has(id)));
  const fitsWith = (numbers) => {
    paint(texts, numbers);
    return fitParts([...step.focus, ...step.lit], levels, room, isWhole);
  };

  light(step);
  const allFit = fitsWith(allNumbers);
  const boxesFit = allFit || fitsWith(numbersInBoxes) || fitsWith(new Map());
  if (!boxesFit) {
    // Even the lit boxes are too many, so only the step's own is sure to be in sight.
    placeBoxes(levels[0], room, new Set(step.focus));
    placeLabels(room);
  }
  for (const box of boxes.values()) {
    if (box.element) box.element.style.translate = `${box.left}px ${box.top}px`;
  }
  drawLines();
  return allFit && !step.omitsNumbers;
}

/** Places the picture at the first level that shows all of it, or else at least these parts. */
function fitParts(parts, levels, room, isWhole) {
  const needed = new Set(parts.flatMap((id) => lines.get(id)?.through ?? [id]));
  if (isWhole) {
    for (const level of levels.filter(({ detail }) => detail !== "none")) {
      if (placeBoxes(level, room, needed).showsAll && placeLabels(room)) return true;
    }
  }
  for (const level of levels) {
    if (placeBoxes(level, room, needed).showsNeeded && placeLabels(room)) return true;
  }
  return false;
}

/** Returns the levels to try. The first is the same at every step, which keeps the picture calm. */
function levelsFor(room, zoom, isWhole) {
  const levels = allLevels(zoom);
  const withNumbers = levels.filter((level) => level.detail === "numbers");
  const smallerRoom = { width: room.width * (1 - SPARE), height: room.height * (1 - SPARE) };
  paint(textsAt(0, true), new Map());
  const showsAll = (level) => placeBoxes(level, smallerRoom, new Set()).showsAll;
  const first = withNumbers.findIndex(showsAll);
  if (first >= 0) return levels.slice(first);
  if (isWhole) return levels.slice(withNumbers.length);
  return levels.filter((level) => level.size <= USUAL_SIZE);
}

/** Returns the levels that are legible at this zoom, from the most detailed to the least. */
function allLevels(zoom) {
  const sizes = SIZES.filter((size) => size * Math.max(zoom, 1) >= LEAST_LEGIBLE);
  const withNumbers = (size) => ({ detail: "numbers", shape: "", size, gap: 2.2 * size });
  const levels = sizes.map((size) => ({ ...withNumbers(size), hasSmallLabels: true }));
  levels.push(withNumbers(sizes.at(-1)));
  for (const [detail, gap] of Object.entries(GAP_FOR_DETAIL)) {
    for (const shape of ["", "low", "narrow"]) {
      levels.push({ detail, shape, size: USUAL_SIZE, gap });
    }
  }
  return levels;
}

// Placing the boxes at one level

/**
 * Gives each box its `left` and its `top`. Returns whether the room then shows all the boxes, and
 * whether it shows those whose ids are `needed`.
 */
function placeBoxes(level, room, needed) {
  measureParts(level);
  const em = parseFloat(getComputedStyle(canvas).fontSize);
  const results = [placeColumns(level, em, room.width - 2 * MARGIN, needed)];
  for (const column of columns) {
    results.push(placeInColumn(column, level, em, room.height - 2 * MARGIN, needed));
  }
  return {
    showsAll: results.every((result) => result.showsAll),
    showsNeeded: results.every((result) => result.showsNeeded),
  };
}

/** Styles the picture for a level, and notes the size that each box and label then has. */
function measureParts(level) {
  canvas.dataset.detail = level.detail;
  canvas.dataset.shape = level.shape;
  canvas.style.setProperty("--small", level.size);
  for (const box of boxes.values()) {
    box.width = box.element?.offsetWidth ?? 0;
    box.height = box.element?.offsetHeight ?? 0;
  }
  for (const line of lines.values()) {
    line.labelSize = null;
    if (line.hasLabel && (line.isEnlarged || level.hasSmallLabels)) {
      line.labelSize = { width: line.label.offsetWidth, height: line.label.offsetHeight };
    }
  }
}

/** Spreads the columns across the width, evenly where there is room. */
function placeColumns(level, em, width, needed) {
  const spacing = Math.min((width - 7 * em) / Math.max(columns.length - 1, 1), 19 * em);
  const items = columns.map((column, i) => ({
    size: Math.max(0, ...column.boxes.map((box) => box.width)),
    spaceAfter: spaceAfterColumn(i, level, em),
    idealMiddle: width / 2 + (i - (columns.length - 1) / 2) * spacing,
    isNeeded: column.boxes.some((box) => needed.has(box.id)),
  }));
  const result = spread(items, width);
  columns.forEach((column, i) => {
    column.left = MARGIN + result.starts[i];
    column.right = column.left + items[i].size;
    for (const box of column.boxes) box.left = (column.left + column.right - box.width) / 2;
  });
  return result;
}

/** Beside a box with large numbers there must be room to see a lit line, and any labels. */
function spaceAfterColumn(index, level, em) {
  const hasLargeBox = (column) => column?.boxes.some((box) => box.element?.matches(".enlarged"));
  const isLeftLarge = hasLargeBox(columns[index]);
  const isRightLarge = hasLargeBox(columns[index + 1]);
  let forLines = 0; // in ems
  if (isLeftLarge || isRightLarge) forLines = 0.35;
  if (isLeftLarge && isRightLarge && level.detail === "numbers") forLines = 3;
  return Math.max(level.gap * em, forLines * em, widthForLabels(index, em, level.gap));
}

/** Spreads a column's boxes down the height, each as near to its `y` from Python as can be. */
function placeInColumn(column, level, em, height, needed) {
  const hasNumbers = level.detail === "numbers";
  const topY = boxesFromTop[0].y;
  const bottomY = boxesFromTop.at(-1).y;
  const mostSpacing = (hasNumbers ? 11 * level.size : 5) * em;
  const spacing = Math.min(height / (bottomY - topY + 0.8), mostSpacing);
  const space = (hasNumbers ? 0.45 * level.size : 0.25) * em;
  const items = column.boxes.map((box) => ({
    size: box.height,
    spaceAfter: box.height > 0 || hasNumbers ? space : 0,
    idealMiddle: height / 2 + (box.y - (topY + bottomY) / 2) * spacing,
    isNeeded: needed.has(box.id),
  }));
  const result = spread(items, height);
  column.boxes.forEach((box, i) => {
    box.top = MARGIN + result.starts[i];
  });
  return result;
}

// Placing items along one axis

/**
 * Places `{size, spaceAfter, idealMiddle, isNeeded}` items in order, in a `room` of that length.
 * Returns where each one `starts`, and whether the room `showsAll` of them and `showsNeeded` ones.
 */
function spread(items, room) {
  const packed = []; // where each item starts if they all stand as close as they may
  let length = 0;
  items.forEach((item, i) => {
    packed.push(length);
    length += item.size + (i < items.length - 1 ? item.spaceAfter : 0);
  });
  if (length <= room) return spreadOut(items, packed, room - length);
  return scrollToNeeded(items, packed, length, room);
}

/** Shifts each item towards its ideal place, by no more than the `spare` room. */
function spreadOut(items, packed, spare) {
  const ideal = items.map(({ idealMiddle, size }, i) => {
    return clamp(idealMiddle - size / 2 - packed[i], 0, spare);
  });
  // An item must shift at least as far as the one before it, or they would meet. One way to ensure
  // that pushes the later items on, and another pushes the earlier ones back. Their mean is fair.
  const starts = packed.map((start, i) => {
    const pushedOn = Math.max(...ideal.slice(0, i + 1));
    const pushedBack = Math.min(...ideal.slice(i));
    return start + (pushedOn + pushedBack) / 2;
  });
  return { starts, showsAll: true, showsNeeded: true };
}

/** The items are too many for the room, so they all shift together, to bring the needed ones in. */
function scrollToNeeded(items, packed, length, room) {
  const first = items.findIndex((item) => item.isNeeded);
  const last = items.findLastIndex((item) => item.isNeeded);
  const from = first < 0 ? length / 2 : packed[first];
  const to = first < 0 ? length / 2 : packed[last] + items[last].size;
  const stride = room / 3; // so that the picture stands still for several steps
  const centred = Math.round((room - from - to) / 2 / stride) * stride;
  const withNeededInSight = clamp(centred, -from, room - to);
  const shift = clamp(withNeededInSight, room - length, 0); // which leaves no end of the room empty
  const starts = packed.map((start) => start + shift);
  return { starts, showsAll: false, showsNeeded: to - from <= room };
}
