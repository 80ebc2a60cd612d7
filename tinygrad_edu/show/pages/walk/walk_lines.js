// This draws the lines between the boxes, and places their labels.
//
// A label stands between two columns, on the last stretch of its line, so it can cover no box. It
// is large if the step reads or finds it, and otherwise small.

const MOST_SMALL_LABELS = 12; // between two columns
const MOST_MIXED_LABELS = 6; // the same, where some are large
const SPOTS_PER_LINE = 15; // the places along a line that are tried for its label
const REACH_PIXELS = 12; // a line is too thin to hit exactly

// A line's last stretch runs between these two boxes.
const lastStart = (line) => boxes.get(line.through.at(-2));
const targetOf = (line) => boxes.get(line.through.at(-1));

/** For each column's index, this has the lines whose last stretch starts there. */
const linesAfter = Map.groupBy(data.lines, (line) => lastStart(line).column);
const linesInto = Map.groupBy(data.lines, targetOf);

const isCrowded = (line) => linesAfter.get(lastStart(line).column).length > MOST_SMALL_LABELS;
const withLargeLabels = (some) => some.filter((line) => line.labelSize && line.isEnlarged);
const withSmallLabels = (some) => some.filter((line) => line.labelSize && !line.isEnlarged);
const widestLabel = (some) => Math.max(0, ...some.map((line) => line.labelSize.width));

/** Says whether three or more lines have one end in common, and each another end of its own. */
function isFan(some) {
  const starts = new Set(some.map(lastStart)).size;
  const ends = new Set(some.map(targetOf)).size;
  return some.length > 2 && Math.min(starts, ends) === 1 && Math.max(starts, ends) === some.length;
}

/** Returns the width that the labels after a column need. */
function widthForLabels(column, em, gap) {
  const large = withLargeLabels(linesAfter.get(column) ?? []);
  const small = withSmallLabels(linesAfter.get(column) ?? []);
  if (large.length === 0 && small.length === 0) return 0;
  const widthFor = (some) => {
    if (isFan(some)) return widestLabel(some) + 2 * em;
    const sideBySide = Math.max(1, (some.length + 1) / 5); // about five fit above one another
    return widestLabel(some) * sideBySide;
  };
  return Math.max(widthFor(large) + (1 + 1.5 * gap) * em, widthFor(small) + em);
}

// Routes

/** Gives each line its `points`. Those into one box arrive side by side, and so stay apart. */
function routeLines() {
  const middleOf = (box) => box.top + box.height / 2;
  for (const [target, arriving] of linesInto) {
    const fromTop = arriving.toSorted((a, b) => lastStart(a).y - lastStart(b).y);
    fromTop.forEach((line, i) => {
      const [source, ...bends] = line.through.slice(0, -1).map((id) => boxes.get(id));
      line.points = [{ x: source.left + source.width, y: middleOf(source) }];
      for (const bend of bends) {
        const { left, right } = columns[bend.column];
        line.points.push({ x: left, y: bend.top }, { x: right, y: bend.top });
      }
      const offset = ((i + 0.5) / arriving.length - 0.5) * 0.7 * target.height;
      line.points.push({ x: target.left, y: middleOf(target) + offset });
    });
  }
}

/** Returns the height of a line's last stretch at `x`. */
function heightAt(line, x) {
  const [start, end] = line.points.slice(-2);
  return start.y + ((x - start.x) / (end.x - start.x)) * (end.y - start.y);
}

function drawLines() {
  for (const line of lines.values()) {
    line.element.setAttribute("d", `M${line.points.map(({ x, y }) => `${x} ${y}`).join("L")}`);
    if (line.label) line.label.hidden = !line.spot;
    if (line.spot) line.label.style.translate = `${line.spot.x}px ${line.spot.y}px`;
  }
}

// Labels. A line's `spot` is the rectangle that its label takes, or null.

/** Routes the lines and places their labels. Says whether every large label has got a spot. */
function placeLabels(room) {
  routeLines();
  for (const line of lines.values()) line.spot = null;
  return [...linesAfter.values()].every((between) => placeLabelsBetween(between, room));
}

/** Does that for the lines between two columns. Their small labels stay or give way together. */
function placeLabelsBetween(between, room) {
  const large = withLargeLabels(between);
  const small = withSmallLabels(between);
  if (isFan(large) && labelFan(large)) return true;

  const hasRoomForSmall = large.length === 0 || between.length <= MOST_MIXED_LABELS;
  const showsSmall = small.length > 0 && hasRoomForSmall;
  const isInRoom = (spot) => spot.top >= 0 && spot.bottom <= room.height;
  if (!findSpots(large, showsSmall ? between : large, isInRoom)) return false;
  if (!showsSmall) return true;

  const isClearOfLarge = (spot) => {
    return clearance(spot, large) > 0.5 && !large.some((line) => overlap(spot, line.spot));
  };
  if (!findSpots(small, between, isClearOfLarge)) {
    for (const line of small) line.spot = null;
  }
  return true;
}

/**
 * Gives each `labelled` line the free spot that is clearest of the lines `toAvoid`. Says whether
 * all have got one.
 */
function findSpots(labelled, toAvoid, isAllowed) {
  const taken = [];
  for (const line of labelled) {
    const others = toAvoid.filter((other) => other !== line);
    let bestScore = -Infinity;
    spotsOn(line).forEach((spot, i) => {
      if (!isAllowed(spot) || taken.some((other) => overlap(spot, other))) return;
      const offCentre = Math.abs(i / SPOTS_PER_LINE - 0.45);
      const score = clearance(spot, others) - offCentre / 10;
      if (!line.spot || score > bestScore) {
        bestScore = score;
        line.spot = spot;
      }
    });
    if (!line.spot) return false;
    taken.push(line.spot);
  }
  return true;
}

/** Returns the spots on a line at which its label is between the columns. */
function spotsOn(line) {
  const { width, height } = line.labelSize;
  const { column } = lastStart(line);
  const leftmost = columns[column].right + 5;
  const rightmost = columns[column + 1].left - 9 - width;
  return Array.from({ length: SPOTS_PER_LINE }, (_, i) => {
    const left = leftmost + ((rightmost - leftmost) * i) / (SPOTS_PER_LINE - 1);
    return new DOMRect(left, heightAt(line, left + width / 2) - height / 2, width, height);
  });
}

/** Returns how far the `others` pass from a spot's middle, in its heights. Three are plenty. */
function clearance(spot, others) {
  const x = spot.x + spot.width / 2;
  const y = spot.y + spot.height / 2;
  const distances = others.map((other) => Math.abs(heightAt(other, x) - y));
  return Math.min(3, Math.min(...distances) / spot.height);
}

/** Says whether two rectangles overlap, or all but touch. */
function overlap(a, b) {
  const overlapsAcross = a.left < b.right + 2 && b.left < a.right + 2;
  const overlapsDown = a.top < b.bottom + 1 && b.top < a.bottom + 1;
  return overlapsAcross && overlapsDown;
}

/**
 * Sets each label of a fan beside the box at its line's own end, and bends the line through it.
 * On a slanting line, it would stand level with the wrong box. Says whether there is room.
 */
function labelFan(fan) {
  const { column } = lastStart(fan[0]);
  const opensRight = lastStart(fan[0]) === lastStart(fan[1]); // the lines share their start
  const widest = widestLabel(fan);
  const left = opensRight ? columns[column + 1].left - 9 - widest : columns[column].right + 9;
  const spots = fan.map((line) => {
    const { width, height } = line.labelSize;
    const ownEnd = line.points.at(opensRight ? -1 : -2);
    const x = opensRight ? left + widest - width : left;
    return new DOMRect(x, ownEnd.y - height / 2, width, height);
  });
  const meetsAnother = (spot) => spots.some((other) => other !== spot && overlap(spot, other));
  if (spots.some(meetsAnother)) return false;

  const bendX = opensRight ? left - 6 : left + widest + 6;
  fan.forEach((line, i) => {
    line.spot = spots[i];
    line.points.splice(-1, 0, { x: bendX, y: line.spot.y + line.spot.height / 2 });
  });
  return true;
}

// Clicks

/** Returns the id of the line nearest to a point of the canvas, if one is within reach. */
function lineNear(point, zoom) {
  let nearest = { distance: REACH_PIXELS / zoom };
  for (const { id, points } of lines.values()) {
    for (let i = 1; i < points.length; i++) {
      const distance = distanceToStretch(point, points[i - 1], points[i]);
      if (distance < nearest.distance) nearest = { id, distance };
    }
  }
  return nearest.id;
}

function distanceToStretch(point, start, end) {
  const dx = end.x - start.x;
  const dy = end.y - start.y;
  // Project the point onto the line: 0 is at the stretch's start, and 1 at its end.
  const along = ((point.x - start.x) * dx + (point.y - start.y) * dy) / (dx * dx + dy * dy || 1);
  const share = clamp(along, 0, 1);
  return Math.hypot(start.x + share * dx - point.x, start.y + share * dy - point.y);
}
