// What the picture says at each step, and which of its parts lies under a click.

const svg = document.querySelector("#picture svg");
const [FILL, WEIGHT, STROKE] = [-1, -2, -3];
const LIVE_TEXT = 'text[fill="#1a1a1b"]';
const LIVE_WEIGHT = 'text[fill="#1a1a1c"]';
const REACH_PIXELS = 12; // a line is too thin to hit exactly

function restyle(line, [colour, width, style]) {
  line?.style.setProperty("--own", colour);
  line?.setAttribute("stroke-width", width);
  line?.setAttribute("stroke-dasharray", style === "dashed" ? "5,2" : "none");
}

/** A shared weight has its number in the legend, and any other in the picture. */
const numberOfWeight = (id) => byId(id)?.querySelector(LIVE_WEIGHT) ?? document.querySelector(`[data-gap="${id}"]`);

function write([id, index, text]) {
  if (index === FILL) byId(id).querySelector("path, polygon").style.fill = text;
  else if (index === WEIGHT) numberOfWeight(id).textContent = byId(id) ? text : text.replace("-", "−");
  else if (index === STROKE) restyle(byId(id)?.querySelector("path"), text.split(" "));
  else byId(id).querySelectorAll(LIVE_TEXT)[index].textContent = text;
}

function paint(index, isAsked) {
  const step = data.steps[index];
  const state = new Map();
  const set = (entry) => state.set(`${entry[0]} ${entry[1]}`, entry);
  data.start.forEach(set);
  data.start.filter((entry) => entry[1] >= 0).forEach(([id]) => set([id, FILL, ""]));
  data.steps.slice(0, index).forEach((done) => [...done.setup, ...done.writes].forEach(set));
  [...step.setup, ...(isAsked ? step.masks : step.writes)].forEach(set);
  state.forEach(write);
  svg.querySelectorAll(".lit, .focus").forEach((part) => part.classList.remove("lit", "focus"));
  step.lit.forEach((id) => byId(id)?.classList.add("lit"));
  byId(step.focus).classList.add("focus");
}

/** The steps that a part leads to: its own, or else those that read it. */
function stepsOf(id) {
  const having = (list) => data.steps.flatMap((step, index) => (step[list].includes(id) ? [index] : []));
  return [having("owns"), having("lit")].find((found) => found.length) ?? [];
}

function distanceTo(path, point) {
  const box = path.getBoundingClientRect();
  const outside = Math.max(box.left - point.x, point.x - box.right, box.top - point.y, point.y - box.bottom);
  if (outside > REACH_PIXELS) return Infinity;
  const [toScreen, length] = [path.getScreenCTM(), path.getTotalLength()];
  let least = Infinity;
  for (let along = 0; along <= length; ) {
    const { x, y } = path.getPointAtLength(along).matrixTransform(toScreen);
    const distance = Math.hypot(x - point.x, y - point.y);
    least = Math.min(least, distance);
    along += Math.max(distance / 2, 0.25) / toScreen.a; // long strides while far away
  }
  return least;
}

/** The id of the box or label at a point of the screen, or else of the nearest line. */
function partAt(point) {
  const hit = document.elementFromPoint(point.x, point.y);
  const box = hit?.closest(".node[data-leads]") ?? hit?.closest("text")?.closest("[data-leads]");
  if (box) return box.id;
  const lines = [...svg.querySelectorAll(".edge[data-leads] > path")]
    .map((path) => [distanceTo(path, point), path.parentNode.id])
    .filter(([distance]) => distance <= REACH_PIXELS);
  return lines.sort(([a], [b]) => a - b)[0]?.[1];
}

for (const id of new Set(data.steps.flatMap((step) => [...step.owns, ...step.lit]))) {
  byId(id)?.setAttribute("data-leads", "");
}
for (const line of svg.querySelectorAll(".edge > [stroke]")) {
  line.style.setProperty("--own", line.getAttribute("stroke"));
}
