// This pans and zooms the picture. A zoom brings out detail too, as smaller numbers become legible.

const LEAST_ZOOM = 0.25;
const MOST_ZOOM = 5;
const TAP_PIXELS = 6; // a pointer that moves further is dragging

/**
 * `x` and `y` are how far the reader has dragged the picture, in percent of its frame. Unless the
 * view `isWhole`, a picture that is too large for its frame follows the steps.
 */
const view = { zoom: 1, x: 0, y: 0, isWhole: data.isSeenWhole };
const pictureFrame = () => byId("picture").getBoundingClientRect();

// The levels of detail take long to find, so they are kept until anything in `key` changes.
let cachedLevels = { key: "", levels: [] };

function drawPicture(index, isAsked) {
  const { width, height } = pictureFrame();
  if (!width || !height) return; // it is hidden, as by a phone's keyboard
  const shrink = Math.min(view.zoom, 1); // to zoom out makes more room
  const room = { width: width / shrink, height: height / shrink };
  const key = [width, height, view.zoom, view.isWhole, getComputedStyle(canvas).font].join();
  if (key !== cachedLevels.key) {
    cachedLevels = { key, levels: levelsFor(room, view.zoom, view.isWhole) };
  }
  const showsAllNumbers = drawStep(index, isAsked, cachedLevels.levels, room, view.isWhole);
  byId("crowded").hidden = showsAllNumbers;
  moveCanvas();
}

/** Applies the view. A picture that is zoomed in has the step's own part near the middle. */
function moveCanvas() {
  const { width, height } = pictureFrame();
  const { x, y } = middleOfStep();
  const shift = (middle, length, percentDragged) => {
    const dragged = (length * percentDragged) / 100;
    if (view.zoom <= 1) return dragged;
    return clamp(length / 2 - view.zoom * middle, length * (1 - view.zoom), 0) + dragged;
  };
  canvas.style.translate = `${shift(x, width, view.x)}px ${shift(y, height, view.y)}px`;
  canvas.style.scale = view.zoom;
}

/** Returns the middle of the step's own box, or of the box that its line leads to. */
function middleOfStep() {
  const part = canvas.querySelector(".node.focus") ?? canvas.querySelector(".focus, .lit");
  if (!part) return { x: 0, y: 0 };
  const box = boxes.get(part.id) ?? targetOf(lines.get(part.id));
  return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
}

// The view in the address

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

// Changing the view

/** Shows everything. Pressed again, it lets a large graph follow the steps. */
function fitView() {
  const hasMoved = view.zoom !== 1 || view.x !== 0 || view.y !== 0;
  view.isWhole = data.isSeenWhole || hasMoved || !view.isWhole;
  view.zoom = 1;
  undoPanning();
  show();
}

function undoPanning() {
  view.x = 0;
  view.y = 0;
}

function pan(dx, dy) {
  view.x += (100 * dx) / pictureFrame().width;
  view.y += (100 * dy) / pictureFrame().height;
  moveCanvas();
  address.write(viewInAddress());
}

/** Returns where a point of the screen is on the canvas. */
function onCanvas({ x, y }) {
  const corner = canvas.getBoundingClientRect();
  return { x: (x - corner.x) / view.zoom, y: (y - corner.y) / view.zoom };
}

/** Zooms so that what is under the `pointer`, if there is one, stays under it. */
function zoomBy(factor, pointer) {
  const before = pointer && onCanvas(pointer);
  view.zoom = clamp(Number((view.zoom * factor).toPrecision(3)), LEAST_ZOOM, MOST_ZOOM);
  show();
  if (!pointer) return;
  const after = onCanvas(pointer);
  pan((after.x - before.x) * view.zoom, (after.y - before.y) * view.zoom);
}

// The mouse and fingers

/** Returns the id of the box or label at a point of the screen, or else of the nearest line. */
function partAt(point) {
  const hit = document.elementFromPoint(point.x, point.y)?.closest(".node, .label");
  return hit ? hit.dataset.part : lineNear(onCanvas(point), view.zoom);
}

const pointers = new Map(); // the latest event of each pointer that is down
const distanceBetween = ([a, b]) => Math.hypot(a.x - b.x, a.y - b.y);
let press = null; // where a tap began, until it turns into a drag

byId("picture").onpointerdown = (event) => {
  const mayBeTap = pointers.size === 0 && event.button === 0;
  press = mayBeTap ? event : null;
  byId("picture").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
};
byId("picture").onpointercancel = (event) => pointers.delete(event.pointerId);
byId("picture").onpointerup = (event) => {
  const wasDown = pointers.delete(event.pointerId);
  if (wasDown && press) goToPart(partAt(press));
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
