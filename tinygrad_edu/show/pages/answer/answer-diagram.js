// This script lights the units that a blank is about. Where the whole diagram would be too small to
// read, it shows only the part around them.

/** Draws a ring around each unit that is named. The first name is that of the blank's own unit. */
const lightUp = (() => {
  const LEGIBLE = 1.15; // the labels can be read from so many pixels for each point of the drawing
  const RADIUS = 18; // points
  const MARGIN = 8; // points
  const svg = document.querySelector("#diagram svg");
  const { x, y, width, height } = svg.viewBox.baseVal;
  const labels = [...svg.querySelectorAll("text")];
  const withoutSpaces = (text) => text.replace(/[\s\u200b]/g, "");

  function ringAround(label, isOwn) {
    const box = label.getBBox();
    const ring = document.createElementNS(svg.namespaceURI, "ellipse");
    ring.setAttribute("cx", box.x + box.width / 2);
    ring.setAttribute("cy", box.y + box.height / 2);
    ring.setAttribute("rx", Math.max(RADIUS, box.width / 2 + MARGIN));
    ring.setAttribute("ry", RADIUS);
    ring.setAttribute("class", isOwn ? "lit own" : "lit");
    label.before(ring);
    return ring;
  }

  /** Returns the box around these shapes, in the drawing's coordinates. */
  function boxAround(shapes) {
    const toDrawing = svg.getScreenCTM().inverse();
    const corners = shapes.flatMap((shape) => {
      const { left, top, right, bottom } = shape.getBoundingClientRect();
      const onScreen = [new DOMPoint(left, top), new DOMPoint(right, bottom)];
      return onScreen.map((corner) => corner.matrixTransform(toDrawing));
    });
    const xs = corners.map((corner) => corner.x);
    const ys = corners.map((corner) => corner.y);
    const left = Math.min(...xs);
    const top = Math.min(...ys);
    return new DOMRect(left, top, Math.max(...xs) - left, Math.max(...ys) - top);
  }

  /** Returns where the view starts on one axis, so that it is near `middle` but stays inside. */
  function startOfView(start, whole, shown, middle) {
    if (shown >= whole) return start + (whole - shown) / 2;
    return Math.max(start, Math.min(middle - shown / 2, start + whole - shown));
  }

  /** Fits the box into the frame, but makes it no larger than it takes to read it. */
  function zoomTo(box, frame) {
    const scale = Math.min(
      LEGIBLE,
      frame.width / (box.width + MARGIN),
      frame.height / (box.height + MARGIN),
    );
    const shownWidth = frame.width / scale;
    const shownHeight = frame.height / scale;
    const left = startOfView(x, width, shownWidth, box.x + box.width / 2);
    const top = startOfView(y, height, shownHeight, box.y + box.height / 2);
    svg.setAttribute("viewBox", `${left} ${top} ${shownWidth} ${shownHeight}`);
  }

  return (names) => {
    svg.querySelectorAll(".lit").forEach((ring) => ring.remove());
    svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    const frame = svg.getBoundingClientRect();
    if (!frame.height) return;
    const rings = names.flatMap((name, i) => {
      const isNamed = (label) => withoutSpaces(label.textContent) === withoutSpaces(name);
      return labels.filter(isNamed).map((label) => ringAround(label, i === 0));
    });
    const pixelsPerPoint = svg.getScreenCTM().a;
    if (rings.length && pixelsPerPoint < LEGIBLE) zoomTo(boxAround(rings), frame);
  };
})();
