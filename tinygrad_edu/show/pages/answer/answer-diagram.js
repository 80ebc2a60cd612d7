// Lights the units that a blank is about. Where the whole diagram would be too small to read, it
// shows only the part around them.

/** The first of the names is the blank's own unit. */
const lightUp = (() => {
  const LEGIBLE = 1.15; // pixels for each unit of the drawing
  const RADIUS = 18;
  const MARGIN = 8;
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

  /** The box around these shapes, in the units of the drawing. */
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

  /** Along one axis: where the view starts, so that it is centred on `middle` but stays inside. */
  function startOfView(start, whole, shown, middle) {
    if (shown >= whole) return start + (whole - shown) / 2;
    return Math.max(start, Math.min(middle - shown / 2, start + whole - shown));
  }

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
    if (rings.length && svg.getScreenCTM().a < LEGIBLE) zoomTo(boxAround(rings), frame);
  };
})();
