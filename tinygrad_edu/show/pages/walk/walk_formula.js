// This fits the step's formula into its panel: in smaller type if that is enough, else in pieces.

const FORMULA_SCALES = [1, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5];

function fitFormula() {
  const shrink = () => shrinkToFit(byId("formula"), FORMULA_SCALES, isFormulaCut);
  if (shrink()) return;
  const width = 0.9 * byId("question").clientWidth;
  for (const math of byId("question").querySelectorAll("math")) {
    if (math.getBoundingClientRect().width > width) math.replaceWith(inPieces(math, width));
  }
  shrink();
}

function isFormulaCut() {
  const panels = [byId("question"), byId("outcome")];
  // Python wraps a long factor in a span that scrolls, so its panel does not show that it is cut.
  const longFactors = [...byId("question").querySelectorAll("span[style*=overflow]")];
  return panels.some(isTooTall) || [...panels, ...longFactors].some(isTooWide);
}

/**
 * Returns a piece of MathML as HTML spans around smaller pieces. A browser breaks no line inside
 * MathML, but it can then break one between the terms of a sum, even in a fraction.
 */
function inPieces(node, width) {
  const fits = node.getBoundingClientRect().width <= width;
  const canBreak = node.matches("math, mrow, mfrac") && !node.matches(":has(> mtable)");
  if (fits || !canBreak) {
    const math = document.createElementNS(node.namespaceURI, "math");
    math.append(node.cloneNode(true));
    return math;
  }
  const isFraction = node.matches("mfrac");
  const pieces = element("span", { className: isFraction ? "fraction" : "pieces" });
  for (const child of node.children) {
    const startsTerm = isFraction || /^[+−]$/.test(child.textContent);
    if (startsTerm || !pieces.lastChild) pieces.append(element("span"));
    pieces.lastChild.append(inPieces(child, width));
  }
  return pieces;
}
