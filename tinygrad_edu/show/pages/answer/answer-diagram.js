// Lights the units that a blank is about. Where the whole diagram would be too small to read, it
// shows only the part around them.
const lightUp = (() => {
  const LEGIBLE = 1.15; // pixels for each unit of the drawing
  const svg = document.querySelector("#diagram svg");
  const { x, y, width, height } = svg.viewBox.baseVal;
  const plain = (text) => text.replace(/[\s\u200b]/g, "");
  const labels = [...svg.querySelectorAll("text")];

  function ringAround(label, isOwn) {
    const box = label.getBBox();
    const ring = document.createElementNS(svg.namespaceURI, "ellipse");
    const [cx, cy] = [box.x + box.width / 2, box.y + box.height / 2];
    const shape = { cx, cy, rx: Math.max(18, box.width / 2 + 8), ry: 18, class: isOwn ? "lit own" : "lit" };
    for (const [name, value] of Object.entries(shape)) ring.setAttribute(name, value);
    label.before(ring);
    return ring;
  }

  /** Along one axis: where the view starts, so that it is centred on `middle` but stays inside. */
  const startOf = (start, whole, shown, middle) =>
    shown >= whole ? start + (whole - shown) / 2 : Math.max(start, Math.min(middle - shown / 2, start + whole - shown));

  return (names) => {
    svg.querySelectorAll(".lit").forEach((ring) => ring.remove());
    svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    const rings = names.flatMap((name, i) =>
      labels.filter((label) => plain(label.textContent) === plain(name)).map((label) => ringAround(label, i === 0)),
    );
    const frame = svg.getBoundingClientRect();
    const matrix = svg.getScreenCTM();
    if (!rings.length || !frame.height || matrix.a >= LEGIBLE) return;
    const corners = rings.flatMap((ring) => {
      const { left, top, right, bottom } = ring.getBoundingClientRect();
      return [new DOMPoint(left, top), new DOMPoint(right, bottom)].map((p) => p.matrixTransform(matrix.inverse()));
    });
    const [xs, ys] = [corners.map((p) => p.x), corners.map((p) => p.y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = Math.min(LEGIBLE, frame.width / (right - left + 8), frame.height / (bottom - top + 8));
    const [wide, high] = [frame.width / scale, frame.height / scale];
    const corner = [startOf(x, width, wide, (left + right) / 2), startOf(y, height, high, (top + bottom) / 2)];
    svg.setAttribute("viewBox", [...corner, wide, high].join(" "));
  };
})();
