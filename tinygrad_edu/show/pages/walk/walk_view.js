// Panning and zooming. A zoom brings out detail too, since smaller numbers become legible.

const [LEAST_ZOOM, MOST_ZOOM] = [0.25, 5];
const TAP_PIXELS = 6; // a pointer that moves further is dragging

/** `x` and `y` are how far the reader has dragged the picture, in percent of its frame. */
const view = { zoom: 1, x: 0, y: 0, isWhole: data.isSeenWhole };
const frame = () => byId("picture").getBoundingClientRect();
let known = { key: "", levels: [] };

function drawPicture(index, isAsked) {
  const { width, height } = frame();
  if (!width || !height) return;
  const shrink = Math.min(view.zoom, 1);
  const room = { width: width / shrink, height: height / shrink };
  const key = [width, height, view.zoom, view.isWhole, getComputedStyle(canvas).font].join();
  if (key !== known.key) known = { key, levels: levelsFor(room, view.zoom, view.isWhole) };
  byId("crowded").hidden = drawStep(index, isAsked, known.levels, room, view.isWhole);
  look();
}

/** A picture that is larger than its frame has the step's own part near the middle. */
function look() {
  const { width, height } = frame();
  const own = (canvas.querySelector(".node.focus") ?? canvas.querySelector(".focus, .lit"))?.id;
  const box = boxes.get(lines.get(own)?.through.at(-1) ?? own);
  const [x, y] = box ? [box.x + box.width / 2, box.top + box.height / 2] : [0, 0];
  const shift = (middle, room, dragged) => {
    const followed = clamp(room / 2 - view.zoom * middle, room * (1 - view.zoom), 0);
    return (view.zoom > 1 ? followed : 0) + (room * dragged) / 100;
  };
  canvas.style.translate = `${shift(x, width, view.x)}px ${shift(y, height, view.y)}px`;
  canvas.style.scale = view.zoom;
}

function viewInAddress() {
  const rounded = (number) => Math.round(number * 100) / 100;
  return {
    zoom: view.zoom === 1 ? null : view.zoom,
    x: rounded(view.x) || null,
    y: rounded(view.y) || null,
    whole: view.isWhole && !data.isSeenWhole ? 1 : null,
  };
}

function readView({ zoom, x, y, whole }) {
  view.zoom = clamp(Number(zoom) || 1, LEAST_ZOOM, MOST_ZOOM);
  view.x = Number.isFinite(Number(x)) ? Number(x) : 0;
  view.y = Number.isFinite(Number(y)) ? Number(y) : 0;
  view.isWhole = data.isSeenWhole || whole === "1";
}

/** Shows everything. Pressed again, it lets a large graph follow the steps. */
function fit() {
  const hasMoved = view.zoom !== 1 || view.x !== 0 || view.y !== 0;
  const isWhole = data.isSeenWhole || hasMoved || !view.isWhole;
  Object.assign(view, { zoom: 1, x: 0, y: 0, isWhole });
  show();
}

function pan(dx, dy) {
  view.x += (100 * dx) / frame().width;
  view.y += (100 * dy) / frame().height;
  look();
  address.write(viewInAddress());
}

function onCanvas({ x, y }) {
  const corner = canvas.getBoundingClientRect();
  return { x: (x - corner.x) / view.zoom, y: (y - corner.y) / view.zoom };
}

/** What is under the `pointer`, if there is one, stays under it. */
function zoomBy(factor, pointer) {
  const before = pointer && onCanvas(pointer);
  view.zoom = clamp(Number((view.zoom * factor).toPrecision(3)), LEAST_ZOOM, MOST_ZOOM);
  show();
  if (!pointer) return;
  const after = onCanvas(pointer);
  pan((after.x - before.x) * view.zoom, (after.y - before.y) * view.zoom);
}

/** The id of the box or label at a point of the screen, or else of the nearest line. */
function partAt(point) {
  const hit = document.elementFromPoint(point.x, point.y)?.closest(".node, .label");
  return hit ? hit.id.replace(/text$/, "") : lineNear(onCanvas(point), view.zoom);
}

const pointers = new Map();
const distanceBetween = ([a, b]) => Math.hypot(a.x - b.x, a.y - b.y);
let press = null; // where a tap began, until it turns into a drag

byId("picture").onpointerdown = (event) => {
  press = pointers.size || event.button ? null : event;
  byId("picture").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
};
byId("picture").onpointercancel = (event) => pointers.delete(event.pointerId);
byId("picture").onpointerup = (event) => {
  if (pointers.delete(event.pointerId) && press) goToPart(partAt(press));
};
byId("picture").onpointermove = (event) => {
  const last = pointers.get(event.pointerId);
  if (!last || (press && distanceBetween([press, event]) < TAP_PIXELS)) return;
  press = null;
  const before = [...pointers.values()];
  pointers.set(event.pointerId, event);
  pan((event.x - last.x) / pointers.size, (event.y - last.y) / pointers.size);
  if (pointers.size === 2) {
    zoomBy(distanceBetween([...pointers.values()]) / distanceBetween(before), event);
  }
};
byId("picture").onwheel = (event) => {
  if (window.parent !== window && !event.ctrlKey) return; // in a notebook, the wheel scrolls
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), event);
};
