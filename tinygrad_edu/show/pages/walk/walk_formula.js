// Fits the step's formula into its panel: in smaller type if that is enough, or else in pieces.

const overflows = (box) =>
  box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1;

function isFormulaCut() {
  const longFactors = [...byId("question").querySelectorAll("span[style*=overflow]")];
  const isTooWide = (part) => part.scrollWidth > part.clientWidth + 1;
  return [byId("question"), byId("outcome")].some(overflows) || longFactors.some(isTooWide);
}

/** Shrinks the formula, as far as the style allows, and says whether all of it is then in view. */
function squeeze() {
  for (let percent = 100; percent >= 50; percent -= 5) {
    byId("formula").style.setProperty("--squeeze", percent / 100);
    if (!isFormulaCut()) return true;
  }
  return false;
}

/** The same as HTML, in which a line can break between the terms of a sum, even in a fraction. */
function inPieces(node, width) {
  const isTooWide = node.getBoundingClientRect().width > width;
  if (!isTooWide || !node.matches("math, mrow, mfrac") || node.matches(":has(> mtable)")) {
    const math = document.createElementNS(node.namespaceURI, "math");
    math.append(node.cloneNode(true));
    return math;
  }
  const pieces = document.createElement("span");
  pieces.className = node.matches("mfrac") ? "fraction" : "pieces";
  let term = null;
  for (const child of node.children) {
    const startsTerm = node.matches("mfrac") || /^[+−]$/.test(child.textContent);
    if (!term || startsTerm) term = pieces.appendChild(document.createElement("span"));
    term.append(inPieces(child, width));
  }
  return pieces;
}

function fitFormula() {
  if (squeeze()) return;
  const width = 0.9 * byId("question").clientWidth;
  for (const math of byId("question").querySelectorAll("math")) {
    if (math.getBoundingClientRect().width > width) math.replaceWith(inPieces(math, width));
  }
  squeeze();
}
