"""A script that measures how well a page's text stands out."""

# The least contrast of any text on a page, with that text. A canvas mixes the colours.
LEAST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (layers) => {
    for (const [colour, alpha] of [["white", 1], ...layers]) {
      Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) =>
      c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const found = [];
  const shapes = [...document.querySelectorAll("svg :is(path, polygon, ellipse, rect, circle)")];
  for (const part of document.body.querySelectorAll(":not(script, option, title)")) {
    const own = [...part.childNodes].filter((node) => node.nodeType === 3);
    const text = part.placeholder || own.map((node) => node.data).join("").trim();
    if (!text || !part.checkVisibility()) continue;
    const styles = [];
    for (let up = part; up; up = up.parentElement) styles.unshift(getComputedStyle(up));
    if (styles.some((style) => style.filter !== "none")) throw Error("a filter hides the colours");
    const behind = styles.map((style) => [style.backgroundColor, 1]);
    const isDrawn = part instanceof SVGElement, box = part.getBoundingClientRect();
    const middle = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
    for (const shape of isDrawn ? shapes : []) {
      const { fill, fillOpacity } = getComputedStyle(shape);
      if (fill === "none" || !(shape.compareDocumentPosition(part) & 4)) continue;
      if (shape.isPointInFill(middle.matrixTransform(shape.getScreenCTM().inverse()))) {
        behind.push([fill, fillOpacity]);
      }
    }
    const style = getComputedStyle(part, part.placeholder ? "::placeholder" : null);
    const alpha = styles.reduce((product, each) => product * each.opacity, 1);
    const [a, b] = [light(behind), light([...behind, [isDrawn ? style.fill : style.color, alpha]])];
    found.push([Math.max(a / b, b / a), text]);
  }
  return found.sort(([a], [b]) => a - b)[0];
}"""
