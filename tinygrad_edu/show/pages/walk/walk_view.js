// Panning and zooming. `view` is the point of the picture at the centre, and the zoom.

const [READABLE_ZOOM, PROJECTED_ZOOM] = [0.85, 1.4]; // screen pixels per point of the picture
const FITTING_SHARE = 0.8; // a little less will do, if it shows everything
const TAP_PIXELS = 6; // a pointer that moves further is dragging
const whole = DOMRect.fromRect(svg.viewBox.baseVal);
const view = { x: 0, y: 0, zoom: 1 };
const frame = () => byId("picture").getBoundingClientRect();
const zoomFor = ({ width, height }) => Math.min(frame().width / width, frame().height / height, 3);
const fittingZoom = () => zoomFor(whole);
let zoomOnResize = readableZoom; // none, once the reader has chosen a view

/** The box around a step's node and those that it reads. */
function boxAround({ focus, lit }, boxOf) {
  const boxes = [focus, ...lit].map(byId).filter((part) => part?.matches(".node")).map(boxOf);
  const [x, y] = ["x", "y"].map((way) => Math.min(...boxes.map((box) => box[way])));
  const [width, height] = [boxes.map((box) => box.x + box.width - x), boxes.map((box) => box.y + box.height - y)];
  return new DOMRect(x, y, Math.max(...width), Math.max(...height));
}

/** As near as keeps each step in sight, so that the zoom can stay the same throughout. */
function readableZoom() {
  const boxes = data.steps.map((step) => boxAround(step, (node) => node.getBBox()));
  const [width, height] = ["width", "height"].map((way) => Math.max(...boxes.map((box) => box[way])));
  const near = Math.min(Math.max(0.95 * zoomFor({ width, height }), READABLE_ZOOM), PROJECTED_ZOOM);
  return fittingZoom() >= FITTING_SHARE * near ? fittingZoom() : near;
}

function look() {
  const [width, height] = [frame().width / view.zoom, frame().height / view.zoom];
  if (width && height) {
    svg.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
  }
}

function fit(zoom = fittingZoom) {
  zoomOnResize = zoom;
  Object.assign(view, { x: whole.width / 2, y: whole.height / 2, zoom: zoom() || 1 });
  look();
}

function pan(dx, dy) {
  view.x -= dx / view.zoom;
  view.y -= dy / view.zoom;
  look();
}

function zoomBy(factor, at) {
  const box = frame();
  const dx = at ? at.x - box.x - box.width / 2 : 0;
  const dy = at ? at.y - box.y - box.height / 2 : 0;
  zoomOnResize = null;
  pan(-dx, -dy);
  view.zoom = Math.min(Math.max(view.zoom * factor, fittingZoom() / 2), 8);
  pan(dx, dy);
}

/** Brings a step's node into sight, with what it reads from if that fits too. */
function follow(step) {
  const box = frame();
  for (const lit of [step.lit, []]) {
    const part = boxAround({ ...step, lit }, (node) => node.getBoundingClientRect());
    const [left, right] = [box.left - part.left, box.right - part.right];
    const [top, bottom] = [box.top - part.top, box.bottom - part.bottom];
    const margin = (low, high) => Math.min(40, (high - low) / 2);
    const shift = (low, high) => (low > 0 ? low + margin(low, high) : high < 0 ? high - margin(low, high) : 0);
    if (shift(left, right) || shift(top, bottom)) pan(shift(left, right), shift(top, bottom));
  }
}

function refit(step) {
  if (!zoomOnResize) return look();
  fit(zoomOnResize);
  follow(step);
}

const pointers = new Map();
const spread = ([a, b]) => Math.hypot(a.x - b.x, a.y - b.y);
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
  if (!last || (press && spread([press, event]) < TAP_PIXELS)) return;
  press = zoomOnResize = null;
  const before = [...pointers.values()];
  pointers.set(event.pointerId, event);
  pan((event.x - last.x) / pointers.size, (event.y - last.y) / pointers.size);
  if (pointers.size === 2) zoomBy(spread([...pointers.values()]) / spread(before), event);
};
byId("picture").onwheel = (event) => {
  if (window.parent !== window && !event.ctrlKey) return; // in a notebook, the wheel scrolls
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 400), event);
};
