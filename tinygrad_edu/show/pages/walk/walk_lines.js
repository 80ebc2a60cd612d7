// The lines between the boxes, and the labels on them. A label stands between two columns, on the
// last stretch of its line, so it can cover no box.

const MOST_SMALL_LABELS = 12; // between two columns
const MOST_MIXED_LABELS = 6; // the same, where some are large
const LABEL_STOPS = 15; // the places along a line that are tried
const REACH_PIXELS = 12; // a line is too thin to hit exactly

function grouped(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return groups;
}

const lastStart = (line) => boxes.get(line.through.at(-2));

/** For each column, the lines whose last stretch starts there. */
const linesAfter = grouped(data.lines, (line) => lastStart(line).column);
const linesInto = grouped(data.lines, (line) => line.through.at(-1));

const isCrowded = (line) => linesAfter.get(lastStart(line).column).length > MOST_SMALL_LABELS;

/** Whether three or more lines have one end in common, and each another end of its own. */
function isFan(some) {
  const starts = new Set(some.map(lastStart)).size;
  const ends = new Set(some.map((line) => line.through.at(-1))).size;
  return some.length > 2 && Math.min(starts, ends) === 1 && Math.max(starts, ends) === some.length;
}

/** The width that the labels after a column need. Many need more, to stand side by side. */
function roomForLabels(column, em, gap) {
  const labelled = (linesAfter.get(column) ?? []).filter((line) => line.labelSize);
  if (!labelled.length) return 0;
  const widthFor = (some) => {
    const widest = Math.max(0, ...some.map((line) => line.labelSize.width));
    return isFan(some) ? widest + 2 * em : widest * Math.max(1, (some.length + 1) / 5);
  };
  const large = labelled.filter((line) => line.isEnlarged);
  const small = labelled.filter((line) => !line.isEnlarged);
  return Math.max(widthFor(large) + (1 + 1.5 * gap) * em, widthFor(small) + em);
}

/** Gives each line its `points`. Those into one box arrive side by side, and so stay apart. */
function route() {
  const middle = (box) => box.top + box.height / 2;
  for (const [id, into] of linesInto) {
    const target = boxes.get(id);
    const fromTop = into.toSorted((a, b) => lastStart(a).y - lastStart(b).y);
    fromTop.forEach((line, i) => {
      const [source, ...bends] = line.through.slice(0, -1).map((name) => boxes.get(name));
      line.points = [{ x: source.x + source.width, y: middle(source) }];
      for (const bend of bends) {
        const { left, right } = columns[bend.column];
        line.points.push({ x: left, y: bend.top }, { x: right, y: bend.top });
      }
      const offset = ((i + 0.5) / into.length - 0.5) * 0.7 * target.height;
      line.points.push({ x: target.x, y: middle(target) + offset });
    });
  }
}

function heightAt(line, x) {
  const [start, end] = line.points.slice(-2);
  return start.y + ((x - start.x) / (end.x - start.x)) * (end.y - start.y);
}

function overlap(a, b) {
  const isAcross = a.left < b.right + 2 && b.left < a.right + 2;
  return isAcross && a.top < b.bottom + 1 && b.top < a.bottom + 1;
}

/** The spots on a line where its label is between the columns. */
function spotsOn(line) {
  const { width, height } = line.labelSize;
  const column = lastStart(line).column;
  const [first, last] = [columns[column].right + 5, columns[column + 1].left - 9 - width];
  return Array.from({ length: LABEL_STOPS }, (_, i) => {
    const left = first + ((last - first) * i) / (LABEL_STOPS - 1);
    return new DOMRect(left, heightAt(line, left + width / 2) - height / 2, width, height);
  });
}

/** How far the `others` are from the middle of this spot, in its heights. Three are plenty. */
function clearance(spot, others) {
  const [x, y] = [spot.x + spot.width / 2, spot.y + spot.height / 2];
  const distances = others.map((other) => Math.abs(heightAt(other, x) - y));
  return Math.min(3, Math.min(...distances) / spot.height);
}

/** Gives each of these lines the clearest free `spot`, and says whether all have got one. */
function findSpots(labelled, rivals, isFree) {
  const taken = [];
  return labelled.every((line) => {
    const others = rivals.filter((other) => other !== line);
    const score = (spot, i) => clearance(spot, others) - Math.abs(i / LABEL_STOPS - 0.45) / 10;
    const free = spotsOn(line)
      .map((spot, i) => ({ spot, score: score(spot, i) }))
      .filter(({ spot }) => isFree(spot) && !taken.some((other) => overlap(spot, other)));
    line.spot = free.sort((a, b) => b.score - a.score)[0]?.spot;
    taken.push(line.spot);
    return line.spot;
  });
}

/**
 * Sets each label of a fan beside the box at its line's own end, and bends the line through it.
 * On a slanting line, it would stand level with the wrong box. It says whether there is room.
 */
function labelFan(fan) {
  const column = lastStart(fan[0]).column;
  const spreadsOut = lastStart(fan[0]) === lastStart(fan[1]);
  const widest = Math.max(...fan.map((line) => line.labelSize.width));
  const left = spreadsOut ? columns[column + 1].left - 9 - widest : columns[column].right + 9;
  const spots = fan.map((line) => {
    const { width, height } = line.labelSize;
    const { y } = line.points.at(spreadsOut ? -1 : -2);
    return new DOMRect(spreadsOut ? left + widest - width : left, y - height / 2, width, height);
  });
  const meetsAnother = (spot) => spots.some((other) => other !== spot && overlap(spot, other));
  if (spots.some(meetsAnother)) return false;
  fan.forEach((line, i) => {
    line.spot = spots[i];
    const x = spreadsOut ? left - 6 : left + widest + 6;
    line.points.splice(-1, 0, { x, y: line.spot.y + line.spot.height / 2 });
  });
  return true;
}

/** Says whether every large label has a spot. The small ones of a column give way together. */
function placeLabels(room) {
  route();
  const isInRoom = (spot) => spot.top >= 0 && spot.bottom <= room.height;
  for (const line of lines.values()) line.spot = null;
  return [...linesAfter.values()].every((between) => {
    const large = between.filter((line) => line.labelSize && line.isEnlarged);
    const small = between.filter((line) => line.labelSize && !line.isEnlarged);
    if (isFan(large) && labelFan(large)) return true;
    const showsSmall = small.length > 0 && (!large.length || between.length <= MOST_MIXED_LABELS);
    if (!findSpots(large, showsSmall ? between : large, isInRoom)) return false;
    if (!showsSmall) return true;
    const isFree = (spot) => clearance(spot, large) > 0.5
      && !large.some((line) => overlap(spot, line.spot));
    if (!findSpots(small, between, isFree)) small.forEach((line) => (line.spot = null));
    return true;
  });
}

function drawLines() {
  for (const line of lines.values()) {
    line.element.setAttribute("d", `M${line.points.map(({ x, y }) => `${x} ${y}`).join("L")}`);
    if (line.label) line.label.hidden = !line.spot;
    if (line.spot) line.label.style.translate = `${line.spot.x}px ${line.spot.y}px`;
  }
}

function distanceToStretch(point, start, end) {
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const along = ((point.x - start.x) * dx + (point.y - start.y) * dy) / (dx * dx + dy * dy || 1);
  const share = clamp(along, 0, 1);
  return Math.hypot(start.x + share * dx - point.x, start.y + share * dy - point.y);
}

/** The id of the line nearest to a point of the canvas, if one is within reach at this zoom. */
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
